// The command restore.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/cli/backup/chain.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/progress.h"
#include "client/cli/upload.h"
#include "core/base/status.h"
#include "core/tensor/memory_pool.h"

namespace tensorops::cli {
namespace {

// What the server says of at least those `tensors` that it has. They must be sorted by name.
absl::StatusOr<std::map<Name, v1::StoredTensor>> FindStored(client::Client& server,
                                                            const std::vector<Listing>& tensors,
                                                            const GlobalArguments& global) {
  Name prefix;
  if (!tensors.empty()) {
    const Name& first = tensors.front().name;
    const auto shared = std::ranges::mismatch(first, tensors.back().name).in1 - first.begin();
    prefix = first.substr(0, CharacterStart(first, shared));
  }
  ASSIGN_OR_RETURN(const auto listed, server.List(prefix, CallOptionsOf(global)));
  std::map<Name, v1::StoredTensor> stored;
  for (const v1::StoredTensor& tensor : listed) stored[tensor.name()] = tensor;
  return stored;
}

absl::Status CheckNoneIsStored(client::Client& server, const std::vector<Listing>& tensors,
                               const GlobalArguments& global) {
  ASSIGN_OR_RETURN(const auto stored, FindStored(server, tensors, global));
  for (const Listing& tensor : tensors) {
    if (stored.contains(tensor.name)) return absl::AlreadyExistsError(NeedsOverwrite(tensor.name));
  }
  return absl::OkStatus();
}

// A name that is durable now must not be gone after the next restart.
absl::Status KeepDurableNamesDurable(client::Client& server, std::vector<Listing>& tensors,
                                     const GlobalArguments& global) {
  if (std::ranges::none_of(tensors, &Listing::ephemeral)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto stored, FindStored(server, tensors, global));
  for (Listing& tensor : tensors) {
    if (const auto found = stored.find(tensor.name); found != stored.end())
      tensor.ephemeral &= found->second.ephemeral();
  }
  return absl::OkStatus();
}

absl::Status ImportAll(client::Client& server, BackupChain& backup, client::ImportRequest& request,
                       const GlobalArguments& global) {
  std::optional<Progress> progress;
  request.read = [&](size_t number, int64_t offset, absl::Span<std::byte> bytes) {
    const Listing& tensor = request.tensors[number];
    if (offset == 0) progress.emplace(tensor.name);
    progress->Show(offset, *ByteSize(tensor.type));
    return backup.Read(tensor.name, offset, bytes);
  };
  return server.Import(request, CallOptionsOf(global));
}

absl::Status ReportImported(client::Client& server, const std::vector<Listing>& tensors,
                            const GlobalArguments& global) {
  // An import's answer has no versions, and only JSON shows them.
  std::map<Name, v1::StoredTensor> stored;
  if (global.json) {
    ASSIGN_OR_RETURN(stored, FindStored(server, tensors, global));
  }
  Report report(global.json);
  for (const Listing& tensor : tensors)
    report.Add(tensor.name, tensor.type, stored[tensor.name].version());
  report.Finish();
  return absl::OkStatus();
}

client::Input InputFromBackup(BackupChain& backup, const Listing& tensor) {
  const auto load = [&](const Tensor& part) -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(part.type(), DefaultPool()));
    RETURN_IF_ERROR(backup.Read(tensor.name, part.layout().offset * part.element_size(),
                                values.span<std::byte>()));
    return values;
  };
  return {tensor.name, Tensor(tensor.type, BorrowBuffer(nullptr, 0)), load};
}

// For shards, gateways and older servers, which can neither import nor keep attributes.
absl::Status UploadOneByOne(client::Client& server, BackupChain& backup,
                            const client::ImportRequest& request, const GlobalArguments& global) {
  std::vector<PlannedUpload> uploads;
  uploads.reserve(request.tensors.size());
  for (const Listing& tensor : request.tensors) {
    if (!tensor.attributes.empty()) {
      return InvalidArgument(tensor.name, " has attributes, which shards and older servers cannot ",
                             "keep: --without-attributes restores only the values");
    }
    uploads.push_back({tensor.name, tensor.type, {request.overwrite, tensor.ephemeral}, [&] {
                         return InputFromBackup(backup, tensor);
                       }});
  }
  const absl::Status status = UploadAll(server, global, uploads);
  Failure failure = FailureOf(status);
  failure.request_id.clear();  // This command takes none, and is repeated with --overwrite.
  return WithFailure(status, failure);
}

}  // namespace

absl::Status Restore(const GlobalArguments& global, const RestoreArguments& arguments) {
  ASSIGN_OR_RETURN(const std::unique_ptr<BackupChain> backup, BackupChain::Open(arguments.folder));
  backup->KeepOnly(StoredName(arguments.only));
  client::ImportRequest request{.tensors = backup->List(), .overwrite = arguments.overwrite};
  if (!arguments.only.empty() && request.tensors.empty()) {
    return absl::NotFoundError(absl::StrCat("no tensor's name in ", arguments.folder,
                                            " starts with ", Quoted(arguments.only),
                                            ", so there is nothing to restore"));
  }
  if (arguments.without_attributes) {
    for (Listing& tensor : request.tensors) tensor.attributes.clear();
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<client::Client> server, Connect(global));
  RETURN_IF_ERROR(arguments.overwrite ? KeepDurableNamesDurable(*server, request.tensors, global)
                                      : CheckNoneIsStored(*server, request.tensors, global));
  RETURN_IF_ERROR(backup->Verify());
  const absl::Status status = ImportAll(*server, *backup, request, global);
  if (absl::IsUnimplemented(status)) return UploadOneByOne(*server, *backup, request, global);
  RETURN_IF_ERROR(status);
  return WithOutcome(WriteOutcome::kApplied, ReportImported(*server, request.tensors, global));
}

}  // namespace tensorops::cli
