#include "server/store/exporter.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/base/status.h"
#include "server/disk/snapshot_reader.h"

namespace tensorops::server {
namespace {

constexpr int64_t kExportedAtOnce = 1 << 20;
constexpr int kNamesListedAtOnce = 1000;

// At least what its message takes.
int64_t MessageBytes(const Listing& listing) {
  return 64 + std::ssize(listing.name) + 10 * std::ssize(listing.type.shape) +
         BytesIn(listing.attributes) + 12 * std::ssize(listing.attributes);
}

class LeasedExporter final : public Exporter {
 public:
  LeasedExporter(StoreContext& store, Backend& backend, const Caller& caller,
                 std::shared_ptr<void> transfer)
      : store_(store), backend_(backend), caller_(caller), transfer_(std::move(transfer)) {}

  absl::Status Open(const Name& prefix) {
    // Once the log has failed, durable tensors no longer change, and memory has them at one
    // instant.
    const bool uses_disk = store_.disk->failure().ok();
    if (uses_disk) {
      ASSIGN_OR_RETURN(lease_, store_.disk->Lease(prefix));
      for (const auto& [id, tensor] : lease_->tensors) sources_[tensor.entry.name] = &tensor;
      std::vector<SnapshotPart> parts;
      for (const DiskTensor* tensor : sources_ | std::views::values)
        ListParts(*tensor, store_.disk->state().extent_bytes, parts);
      reader_.emplace(store_.disk->state(), store_.pool, std::move(parts), lease_->needed_log(),
                      [this] { return caller_.Check(); });
    }
    for (std::vector<Listing> page;
         !(page = store_.catalog.List(prefix, page.empty() ? "" : page.back().name,
                                      kNamesListedAtOnce))
              .empty();) {
      for (const Listing& listed : page) {
        if (listed.ephemeral || !uses_disk) sources_.try_emplace(listed.name, nullptr);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(std::vector<Listing>& tensors, std::string& bytes) override {
    caller_.will_block();
    for (int64_t room = kExportedAtOnce; room > 0 && (missing_ > 0 || !sources_.empty());) {
      if (missing_ == 0) {
        ASSIGN_OR_RETURN(std::optional<Listing> listing, BeginTensor());
        if (listing) room -= MessageBytes(tensors.emplace_back(*std::move(listing)));
        continue;
      }
      if (ready_.empty()) RETURN_IF_ERROR(ReadMore());
      const Bytes part = ready_.subspan(0, room);
      bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
      ready_.remove_prefix(part.size());
      room -= std::ssize(part);
      missing_ -= std::ssize(part);
    }
    return missing_ > 0 || !sources_.empty();
  }

 private:
  // Unset if the tensor has been deleted since the export began.
  absl::StatusOr<std::optional<Listing>> BeginTensor() {
    const auto next = sources_.extract(sources_.begin());
    block_ = nullptr;
    download_ = nullptr;
    if (next.mapped() == nullptr) return BeginDownload(next.key());
    missing_ = next.mapped()->bytes;
    return next.mapped()->listing();
  }

  absl::StatusOr<std::optional<Listing>> BeginDownload(const Name& name) {
    const auto attributes_now = [&] {
      const StoredTensor stored = store_.catalog.Find(name);
      return stored ? stored.storage->attributes : nullptr;
    };
    for (;;) {
      const StoredTensor before = store_.catalog.Find(name);
      if (!before) return std::nullopt;
      Request request{.program = {.outputs = {name}}, .stored = {.read_only = {name}}};
      ASSIGN_OR_RETURN(Admission admission, backend_.Admit(request, {}, 0, caller_));
      absl::StatusOr<Reply> reply =
          backend_.Execute(std::move(request), std::move(admission), caller_);
      if (absl::IsNotFound(reply.status()) || attributes_now() != before.storage->attributes)
        continue;
      RETURN_IF_ERROR(reply.status());
      const Tensor& tensor = reply->outputs.front().tensor;
      missing_ = tensor.byte_size();
      if (tensor) {
        block_ = tensor.buffer();
        ready_ = tensor.span<const std::byte>();
      } else {
        download_ = reply->sources.front();
      }
      Listing listing = before.listing(name);
      listing.type = tensor.type();
      listing.version = reply->versions.front().second;
      return listing;
    }
  }

  absl::Status ReadMore() {
    if (download_ != nullptr) {
      ASSIGN_OR_RETURN(block_, download_->Next());
      ready_ = Bytes(block_->data(), block_->size());
      return absl::OkStatus();
    }
    if (batch_.empty()) {
      ASSIGN_OR_RETURN(batch_, reader_->NextBatch());
    }
    ready_ = batch_.front().bytes;
    batch_.remove_prefix(1);
    return absl::OkStatus();
  }

  StoreContext& store_;
  Backend& backend_;
  const Caller& caller_;
  const std::shared_ptr<void> transfer_;
  std::shared_ptr<const DiskSnapshot> lease_;
  absl::btree_map<Name, const DiskTensor*> sources_;  // Still to come. Null for a download.
  std::optional<SnapshotReader> reader_;
  absl::Span<const SnapshotPart> batch_;
  std::shared_ptr<BlockSource> download_;
  BufferPtr block_;
  Bytes ready_;          // The next bytes, in `batch_` or `block_`.
  int64_t missing_ = 0;  // Of the tensor that was begun last.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Exporter>> OpenExport(StoreContext& store, Backend& backend,
                                                     const Name& prefix, const Caller& caller) {
  caller.will_block();
  ASSIGN_OR_RETURN(std::shared_ptr<void> transfer, BeginTransfer(store.exports, "backups"));
  auto exporter = std::make_unique<LeasedExporter>(store, backend, caller, std::move(transfer));
  RETURN_IF_ERROR(exporter->Open(prefix));
  return exporter;
}

}  // namespace tensorops::server
