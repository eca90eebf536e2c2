#include "client/cli/replies.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/arguments.h"
#include "client/cli/format.h"
#include "client/cli/terminal.h"
#include "client/files/json.h"
#include "core/base/text.h"

namespace tensorops::cli {
namespace {

std::vector<std::string> InferredRow(const v1::InferredTensor& tensor) {
  if (tensor.unknown()) return {Printable(tensor.name()), "depends on data"};
  const auto size = [](std::string* out, int64_t value) {
    out->append(value == kUnknownSize ? "?" : absl::StrCat(value));
  };
  const std::string type = absl::StrCat(NameOf(static_cast<Dtype>(tensor.dtype())), "[",
                                        absl::StrJoin(tensor.shape(), ", ", size), "]");
  if (!tensor.has_view()) return {Printable(tensor.name()), type};
  const v1::ViewLayout& view = tensor.view();
  const bool strides_known = view.strides_size() == tensor.shape_size();
  return {Printable(tensor.name()), type,
          absl::StrCat("view of ", Printable(view.base()), ", offset ",
                       view.has_offset() ? absl::StrCat(view.offset()) : "?", ", strides ",
                       strides_known ? ToString(view.strides()) : "?",
                       view.row_major() ? ", row-major" : "")};
}

}  // namespace

void PrintInferred(const v1::InferResponse& response, bool json) {
  if (json) return PrintLine(files::ToJson(response));
  std::vector<std::vector<std::string>> rows;
  Strings shown;
  for (const auto* tensors : {&response.results(), &response.outputs()}) {
    for (const v1::InferredTensor& tensor : *tensors) {
      if (tensors == &response.outputs() && std::ranges::contains(shown, tensor.name())) continue;
      shown.push_back(tensor.name());
      rows.push_back(InferredRow(tensor));
    }
  }
  PrintLine(FormatTable(rows));
  PrintLine(response.has_memory_bound() ? "memory: at most " + FormatBytes(response.memory_bound())
                                        : "memory: depends on data");
}

void PrintJsonReply(const client::Reply& reply, const files::FileSink* sink) {
  Strings outputs;
  for (const auto& [name, tensor] : reply.outputs) {
    outputs.push_back(absl::StrCat("{", FormatJsonMembers(name, tensor.type()), R"(, "values": )",
                                   FormatJsonArray(tensor), "}"));
  }
  for (size_t i = 0; sink != nullptr && i < sink->outputs().size(); ++i) {
    const auto& [name, type] = sink->outputs()[i];
    outputs.push_back(absl::StrCat("{", FormatJsonMembers(name, type), R"(, "file": )",
                                   QuoteJson(sink->FileOf(i).path()), "}"));
  }
  Strings versions;
  for (const auto& [name, version] : reply.versions) {
    versions.push_back(absl::StrCat(QuoteJson(name), ": \"", version, "\""));
  }
  const std::string first_rows =
      reply.first_rows.empty()
          ? ""
          : absl::StrCat(R"(, "first_rows": [)", absl::StrJoin(reply.first_rows, ", "), "]");
  PrintLine(absl::StrCat(R"({"outputs": [)", absl::StrJoin(outputs, ", "), R"(], "versions": {)",
                         absl::StrJoin(versions, ", "), R"(}, "replayed": )",
                         reply.replayed ? "true" : "false", first_rows, "}"));
}

void PrintReply(const client::Reply& reply) {
  for (const auto& [name, tensor] : reply.outputs) {
    PrintLine(absl::StrCat(Printable(name), ": ", ToString(tensor.type())));
    PrintLine(FormatArray(tensor));
  }
  if (!reply.outputs.empty()) return;
  for (const int64_t row : reply.first_rows) PrintLine(absl::StrCat("the first new row is ", row));
  for (const auto& [name, version] : reply.versions) {
    PrintLine(absl::StrCat(Printable(name), " is at version ", version,
                           reply.replayed ? " (this request had been applied already)" : ""));
  }
}

}  // namespace tensorops::cli
