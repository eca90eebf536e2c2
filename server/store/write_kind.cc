#include "server/store/write_kind.h"

#include <algorithm>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

absl::string_view KindName(bool durable) { return durable ? "durable" : "ephemeral"; }

// Whether the program ends with its only write, so that nothing follows that.
bool EndsWithOnlyWrite(const Program& program) {
  const auto writes = [](const Step& step) { return std::ranges::any_of(step.results, IsStored); };
  return program.outputs.empty() && program.attributes.empty() &&
         program.steps.back().results.size() == 1 &&
         std::none_of(program.steps.begin(), program.steps.end() - 1, writes);
}

}  // namespace

absl::StatusOr<WriteKind> WriteKind::Of(const Request& request, const Names& updated, Lookup find) {
  WriteKind kind;
  const Names& written = request.stored.written;
  for (const Name& name : written) {
    const StoredTensor& stored = find(name);
    // With overwrite, a name that is wholly replaced is as good as free.
    const bool keeps_kind =
        stored && (!request.program.overwrite || std::ranges::binary_search(updated, name));
    const bool durable = keeps_kind ? stored.durable() : !request.options.ephemeral;
    if (&name == &written.front()) kind.durable = durable;
    if (durable != kind.durable) {
      return InvalidArgument("a request may write only one kind of tensor, but ",
                             Quoted(written.front()), " is ", KindName(kind.durable), " and ",
                             Quoted(name), " is ", KindName(durable));
    }
    kind.logged |= durable || stored.durable();
  }
  kind.needs_undo = !written.empty() && (kind.logged || !EndsWithOnlyWrite(request.program));
  return kind;
}

}  // namespace tensorops::server
