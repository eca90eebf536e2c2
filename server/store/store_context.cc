#include "server/store/store_context.h"

#include <algorithm>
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

absl::StatusOr<std::shared_ptr<void>> BeginTransfer(std::atomic<int>& under_way,
                                                    absl::string_view what) {
  constexpr int kMostTransfers = 2;
  const int count = ++under_way;
  std::shared_ptr<void> counted(nullptr, [&under_way](void* /*nothing*/) { --under_way; });
  if (count <= kMostTransfers) return counted;
  return RetryLater(WithCause(Cause::kTooManyCalls, absl::ResourceExhaustedError(absl::StrCat(
                                                        "the server has its limit of ",
                                                        kMostTransfers, " ", what, " under way"))));
}

const StoredNames& NamesToLock(const StoredNames& names, const Versions& if_versions,
                               StoredNames& widened) {
  if (if_versions.empty()) return names;
  widened = names;
  Names& read_only = widened.read_only;
  for (const auto& [name, version] : if_versions) {
    if (!std::ranges::binary_search(widened.written, name)) read_only.push_back(name);
  }
  std::ranges::sort(read_only);
  read_only.erase(std::ranges::unique(read_only).begin(), read_only.end());
  return widened;
}

absl::Status NoSuchTensor(const Name& name) {
  return absl::NotFoundError(absl::StrCat("there is no stored tensor ", Quoted(name)));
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
