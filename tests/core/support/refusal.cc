#include "tests/core/support/refusal.h"

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/program/program.h"
#include "tests/core/support/describe.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {

absl::Status CheckAndRunOnZeros(const Operation& operation) {
  const Program program{.steps = {{operation}}};
  const std::string text = Describe({.program = program});
  std::set<Name> names;
  std::vector<NamedType> types;
  std::vector<NamedTensor> values;
  for (const DtypeInfo& info : kDtypes) {
    const std::string opening = std::string(info.name) + "[";
    for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
      const Name name = text.substr(at, text.find(']', at) + 1 - at);
      if (!names.insert(name).second) continue;
      Dims shape;
      for (const absl::string_view size :
           absl::StrSplit(name.substr(opening.size()), absl::ByAnyChar(",]"), absl::SkipEmpty())) {
        shape.push_back(std::stoll(std::string(size)));
      }
      types.push_back({name, {info.dtype, shape}});
      values.push_back({name, MakeTensor(info.dtype, shape)});
    }
  }
  const absl::Status checked = CheckProgram(program, types).status();
  absl::Status ran = RunProgram(program, values).status();
  if (checked == ran || (checked.ok() && absl::IsOutOfRange(ran))) return ran;
  return absl::InternalError("checked: " + checked.ToString() + "; ran: " + ran.ToString());
}

}  // namespace tensorops::testing
