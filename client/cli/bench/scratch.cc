#include <utility>

#include "absl/random/random.h"
#include "client/cli/bench/workload.h"
#include "core/base/status.h"

namespace tensorops::cli {

ScratchTensors::ScratchTensors(client::Client& server, client::CallOptions options, bool durable)
    : server_(server),
      options_(std::move(options)),
      durable_(durable),
      prefix_(absl::StrCat("@bench-", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())), "-")) {}

Name ScratchTensors::NewName() { return names_.emplace_back(absl::StrCat(prefix_, names_.size())); }

absl::StatusOr<client::Reply> ScratchTensors::Create(client::Request request) {
  request.message.set_ephemeral(!durable_);
  return server_.Execute(std::move(request), options_);
}

absl::Status ScratchTensors::RemoveAll() {
  for (const Name& name : names_) {
    v1::DeleteTensorRequest request;
    request.set_name(name);
    const absl::Status status = server_.Delete(request, {.timeout = absl::Seconds(10)});
    if (status.ok() || absl::IsNotFound(status)) continue;
    return WithContext(absl::StrCat("cannot remove ", prefix_, "*"), status);
  }
  return absl::OkStatus();
}

}  // namespace tensorops::cli
