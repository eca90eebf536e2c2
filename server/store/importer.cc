#include "server/store/importer.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "server/store/load_from_disk.h"

namespace tensorops::server {
namespace {

class StagingImporter final : public Importer {
 public:
  StagingImporter(StoreContext& store, bool overwrite, const Caller& caller,
                  std::shared_ptr<void> transfer)
      : store_(store),
        overwrite_(overwrite),
        caller_(caller),
        transfer_(std::move(transfer)),
        buffer_(store.disk->state().extent_bytes) {}

  ~StagingImporter() override {
    Folder& folder = *store_.disk->state().folder;
    for (const FileId file : unused_files_) folder.Discard(folder.DataPath(file));
  }

  absl::Status Announce(Listing tensor) override {
    ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(tensor.type));
    if (!names_.insert(tensor.name).second)
      return InvalidArgument("two tensors have the name ", Quoted(tensor.name));
    // These two are checked again at the end, and here only to refuse early.
    if (!overwrite_ && store_.catalog.Find(tensor.name)) return NameIsTaken(tensor.name);
    bytes_ = SaturatingSum(bytes_, bytes);
    if (const int64_t room = store_.pool.limit() - (overwrite_ ? 0 : store_.catalog.bytes());
        bytes_ > room) {
      return OutOfMemory("the tensors need ", bytes_,
                         " bytes of memory or more, but there is room for ", room);
    }
    ASSIGN_OR_RETURN(auto storage,
                     Storage::For(tensor.name, std::exchange(tensor.attributes, {}), store_.pool));
    tensors_.push_back({std::move(tensor), std::move(storage)});
    sizes_.push_back(bytes);
    return absl::OkStatus();
  }

  absl::Status Append(Bytes bytes) override {
    while (!bytes.empty()) {
      if (missing_ == 0) RETURN_IF_ERROR(BeginExtent());
      const int64_t count = std::min(missing_, std::ssize(bytes));
      const Listing& tensor = tensors_[current_].listing;
      if (tensor.type.dtype == Dtype::kBool &&
          std::ranges::max(bytes.first(count)) > std::byte{1}) {
        return InvalidArgument(Quoted(tensor.name),
                               " is bool, but has a byte that is neither 0 nor 1");
      }
      std::memcpy(buffer_.data() + used_ - missing_, bytes.data(), count);
      missing_ -= count;
      bytes.remove_prefix(count);
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    if (missing_ > 0 || SkipFinishedTensors())
      return InvalidArgument("the data ends before the last tensor does");
    RETURN_IF_ERROR(WriteBuffer());
    absl::flat_hash_set<FileId> durable_files;
    for (const TensorOnDisk& tensor : tensors_) {
      for (const ExtentEntry& extent : tensor.extents) {
        if (!tensor.listing.ephemeral) durable_files.insert(extent.file);
      }
    }
    absl::Status status =
        LoadFromDisk(store_, std::move(tensors_), overwrite_, {}, nullptr, caller_);
    if (status.ok() || OutcomeOf(status) == WriteOutcome::kUnknown) {
      for (const FileId file : durable_files) unused_files_.erase(file);
    }
    return status;
  }

 private:
  // False if no tensor is waiting for bytes.
  bool SkipFinishedTensors() {
    for (; current_ < tensors_.size() && begun_ == sizes_[current_]; ++current_) begun_ = 0;
    return current_ < tensors_.size();
  }

  absl::Status BeginExtent() {
    if (!SkipFinishedTensors())
      return InvalidArgument("the data goes on past the tensors that have been named");
    const int64_t size = std::min(buffer_.size(), sizes_[current_] - begun_);
    if (used_ + size > buffer_.size()) RETURN_IF_ERROR(WriteBuffer());
    parts_.emplace_back(buffer_.data() + used_, size);
    owners_.push_back(current_);
    used_ += size;
    begun_ += size;
    missing_ = size;
    return absl::OkStatus();
  }

  absl::Status WriteBuffer() {
    caller_.will_block();
    ASSIGN_OR_RETURN(const std::vector<ExtentEntry> extents, store_.disk->Stage(parts_));
    for (const auto [extent, owner] : std::views::zip(extents, owners_)) {
      tensors_[owner].extents.push_back(extent);
      if (extent.file != 0) unused_files_.insert(extent.file);
    }
    parts_.clear();
    owners_.clear();
    used_ = 0;
    return absl::OkStatus();
  }

  StoreContext& store_;
  const bool overwrite_;
  const Caller& caller_;
  const std::shared_ptr<void> transfer_;

  std::vector<TensorOnDisk> tensors_;
  std::vector<int64_t> sizes_;
  absl::flat_hash_set<Name> names_;
  int64_t bytes_ = 0;
  absl::flat_hash_set<FileId> unused_files_;
  // The tensor whose bytes are arriving, and how many are in extents that have begun.
  size_t current_ = 0;
  int64_t begun_ = 0;

  // The extents that are not on disk yet, and their tensors. The last one lacks `missing_` bytes.
  const AlignedBuffer buffer_;
  std::vector<Bytes> parts_;
  std::vector<size_t> owners_;
  int64_t used_ = 0;
  int64_t missing_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Importer>> OpenImport(StoreContext& store, bool overwrite,
                                                     const Caller& caller) {
  RETURN_IF_ERROR(store.disk->failure());
  ASSIGN_OR_RETURN(std::shared_ptr<void> transfer, BeginTransfer(store.imports, "restores"));
  return std::make_unique<StagingImporter>(store, overwrite, caller, std::move(transfer));
}

}  // namespace tensorops::server
