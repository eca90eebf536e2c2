// Compares each tensor with its bytes in an earlier backup, and writes the blocks that differ.

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/backup/changes.h"
#include "client/cli/backup/writer.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

constexpr char kChangesFile[] = "changes.bin";

// Tensors are compared this much at a time.
constexpr size_t kWindowBytes = 256 << 10;

bool DescribedAlike(const Listing& a, const Listing& b) {
  return a.type == b.type && a.ephemeral == b.ephemeral && a.attributes == b.attributes;
}

class IncrementalWriter final : public BackupWriter {
 public:
  IncrementalWriter(FolderWriter& folder, BackupChain& base) : folder_(folder), base_(base) {}

  // The runs of a tensor that was dropped stay in the file, where nothing refers to them.
  absl::Status Begin(const Listing& tensor) override {
    if (!file_) {
      ASSIGN_OR_RETURN(file_, folder_.NewFile(kChangesFile));
    }
    current_ = {tensor, {kChangesFile, file_size_, 0}};
    window_offset_ = 0;
    window_filled_ = 0;
    return absl::OkStatus();
  }

  absl::Status Append(wire::Bytes bytes) override {
    while (!bytes.empty()) {
      const size_t count = std::min(bytes.size(), kWindowBytes - window_filled_);
      std::memcpy(&window_[window_filled_], bytes.data(), count);
      window_filled_ += count;
      bytes.remove_prefix(count);
      if (window_filled_ == kWindowBytes) RETURN_IF_ERROR(CompareWindow());
    }
    return absl::OkStatus();
  }

  absl::Status End() override {
    RETURN_IF_ERROR(CompareWindow());
    names_.push_back(current_.tensor.name);
    current_.location.size = file_size_ - current_.location.offset;
    const Listing* const old = base_.Find(current_.tensor.name);
    if (old == nullptr || current_.location.size > 0 || !DescribedAlike(*old, current_.tensor)) {
      manifest_.entries.push_back(std::move(current_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Manifest> Finish() override {
    if (file_) RETURN_IF_ERROR(folder_.Commit(*file_));
    const FolderReader& base = base_.newest();
    manifest_.since = {std::filesystem::relative(base.path(), folder_.path()), base.Identity()};
    std::ranges::sort(names_);
    for (Listing& old : base_.List()) {
      if (!std::ranges::binary_search(names_, old.name)) {
        manifest_.removed.push_back(std::move(old.name));
      }
    }
    return std::move(manifest_);
  }

 private:
  absl::Status CompareWindow() {
    const absl::Span<std::byte> before(old_window_.data(), window_filled_);
    RETURN_IF_ERROR(base_.Read(current_.tensor.name, window_offset_, before));
    const std::string runs = EncodeChanges(window_offset_, before, {window_.data(), before.size()});
    file_size_ += std::ssize(runs);
    window_offset_ += std::ssize(before);
    window_filled_ = 0;
    return file_->Write(runs);
  }

  FolderWriter& folder_;
  BackupChain& base_;
  Manifest manifest_;
  std::vector<Name> names_;  // Of every tensor, changed or not.
  std::unique_ptr<files::OutputFile> file_;
  int64_t file_size_ = 0;

  ManifestEntry current_;
  std::vector<std::byte> window_ = std::vector<std::byte>(kWindowBytes);
  std::vector<std::byte> old_window_ = std::vector<std::byte>(kWindowBytes);
  int64_t window_offset_ = 0;  // In the current tensor.
  size_t window_filled_ = 0;
};

}  // namespace

std::unique_ptr<BackupWriter> MakeIncrementalWriter(FolderWriter& folder, BackupChain& base) {
  return std::make_unique<IncrementalWriter>(folder, base);
}

}  // namespace tensorops::cli
