#include "server/store/store_context.h"

#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops::server {

std::vector<NamedTensor> Attempt::TakeInputs(bool may_run_again) const {
  std::vector<NamedTensor> values;
  values.reserve(request.inputs.size() + names.read_only.size() + names.written.size());
  for (NamedTensor& input : request.inputs) {
    values.push_back(consumes_inputs && !may_run_again ? std::move(input) : input);
  }
  return values;
}

absl::Status CheckVersions(const Versions& if_versions, Lookup find) {
  for (const auto& [name, wanted] : if_versions) {
    const Version found = find(name).version;
    if (found == wanted) continue;
    const auto describe = [](Version version) {
      return version == kAbsent ? "absent" : absl::StrCat("at version ", version);
    };
    return absl::FailedPreconditionError(absl::StrCat("if_versions: ", Quoted(name), " is ",
                                                      describe(found), ", but must be ",
                                                      describe(wanted)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> ReplyWith(std::vector<Output> outputs, StoreContext& store,
                                Allocator& allocator) {
  Reply reply{std::move(outputs)};
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    Output& output = reply.outputs[i];
    if (output.stored_in.empty()) continue;
    Tensor& tensor = output.tensor;
    if (tensor.byte_size() <= Downloads::kReservedBytes) {
      ASSIGN_OR_RETURN(tensor, Clone(tensor, {.allocator = &allocator, .threads = &store.threads}));
    } else {
      reply.sources.resize(reply.outputs.size());
      ASSIGN_OR_RETURN(reply.sources[i], store.downloads.Open(tensor, allocator));
      tensor = Tensor(tensor.dtype(), tensor.layout(), nullptr);
    }
    output.stored_in.clear();
  }
  return reply;
}

}  // namespace tensorops::server
