// The command backup.

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/cli/backup/writer.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/progress.h"
#include "client/cli/upload.h"
#include "core/base/status.h"
#include "proto/wire/listing.h"

namespace tensorops::cli {
namespace {

// Takes a server's tensors into a folder. With a `base`, it keeps only their changes.
class BackupSink final : public client::ExportSink {
 public:
  BackupSink(FolderWriter& folder, BackupChain* base) : folder_(folder), base_(base) {}

  absl::Status Restart() override {
    writer_ = NewWriter();
    folder_.RemoveFiles();
    saved_.clear();
    return absl::OkStatus();
  }

  absl::Status BeginTensor(const Listing& tensor) override {
    current_ = {tensor.name, tensor.type, tensor.version};
    progress_.emplace(tensor.name);
    bytes_done_ = 0;
    return writer_->Begin(tensor);
  }

  absl::Status Append(wire::Bytes bytes) override {
    bytes_done_ += std::ssize(bytes);
    progress_->Show(bytes_done_, *ByteSize(current_.type));
    return writer_->Append(bytes);
  }

  absl::Status EndTensor() override {
    progress_.reset();
    saved_.push_back(std::move(current_));
    return writer_->End();
  }

  const std::vector<Listing>& saved() const { return saved_; }

  absl::Status Finish() {
    ASSIGN_OR_RETURN(const Manifest manifest, writer_->Finish());
    RETURN_IF_ERROR(folder_.Save(kManifestFile, {FormatManifest(manifest)}));
    return folder_.Finish();
  }

 private:
  std::unique_ptr<BackupWriter> NewWriter() const {
    return base_ == nullptr ? MakeFullWriter(folder_) : MakeIncrementalWriter(folder_, *base_);
  }

  FolderWriter& folder_;
  BackupChain* const base_;
  std::unique_ptr<BackupWriter> writer_ = NewWriter();
  std::vector<Listing> saved_;
  Listing current_;
  std::optional<Progress> progress_;
  int64_t bytes_done_ = 0;
};

// Passes one tensor's download on to a backup. A retry begins the tensor again.
class DownloadSink final : public client::OutputSink {
 public:
  DownloadSink(Listing tensor, BackupSink& backup) : tensor_(std::move(tensor)), backup_(backup) {}

  absl::Status Begin(absl::Span<const NamedType> outputs) override {
    if (outputs.size() != 1) return absl::InternalError("the reply does not have one output");
    // The tensor may have been replaced after the listing.
    tensor_.type = outputs[0].type;
    return backup_.BeginTensor(tensor_);
  }

  absl::Status Append(const wire::Pieces& bytes) override {
    for (const wire::Bytes piece : bytes) RETURN_IF_ERROR(backup_.Append(piece));
    return absl::OkStatus();
  }

 private:
  Listing tensor_;
  BackupSink& backup_;
};

// For shards, gateways and older servers, which cannot export.
absl::Status DownloadOneByOne(client::Client& server, const std::string& prefix,
                              const FolderWriter& folder, BackupSink& backup,
                              const client::CallOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<v1::StoredTensor> tensors, server.List(prefix, options));
  for (const v1::StoredTensor& listed : tensors) {
    ASSIGN_OR_RETURN(Listing tensor, wire::DecodeListing(listed));
    DownloadSink sink(std::move(tensor), backup);
    client::Request request{.sink = &sink};
    request.message.add_outputs(listed.name());
    const absl::Status status = server.Execute(std::move(request), options).status();
    // It was deleted after the listing, unless the backup's own folder is what has gone.
    if (absl::IsNotFound(status) && std::filesystem::exists(folder.path())) continue;
    if (!status.ok()) return WithContext(listed.name(), status);
    RETURN_IF_ERROR(backup.EndTensor());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Backup(const GlobalArguments& global, const BackupArguments& arguments) {
  ASSIGN_OR_RETURN(const auto folder, FolderWriter::Create(arguments.folder));
  std::unique_ptr<BackupChain> base;
  if (arguments.since) {
    ASSIGN_OR_RETURN(base, BackupChain::Open(*arguments.since));
    // Changes on top of a damaged backup could never be restored.
    RETURN_IF_ERROR(base->Verify());
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<client::Client> server, Connect(global));
  const client::CallOptions options = CallOptionsOf(global);
  BackupSink backup(*folder, base.get());
  absl::Status status = server->Export(arguments.prefix, backup, options);
  if (absl::IsUnimplemented(status)) {
    status = DownloadOneByOne(*server, arguments.prefix, *folder, backup, options);
  }
  RETURN_IF_ERROR(status);
  if (!arguments.prefix.empty() && backup.saved().empty()) {
    return absl::NotFoundError(absl::StrCat("no stored tensor's name starts with ",
                                            Quoted(arguments.prefix),
                                            ", so there is nothing to back up"));
  }
  RETURN_IF_ERROR(backup.Finish());
  Report report(global.json);
  for (const Listing& tensor : backup.saved()) report.Add(tensor.name, tensor.type, tensor.version);
  report.Finish();
  return absl::OkStatus();
}

}  // namespace tensorops::cli
