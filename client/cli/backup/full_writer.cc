// Writes each tensor whole: to a .npy file of its own, or with other small ones to a shared
// .safetensors file.

#include <string>
#include <utility>
#include <vector>

#include "client/cli/backup/writer.h"
#include "client/files/npy.h"
#include "client/files/safetensors.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

// A file costs two syncs, which would be most of the time of a backup of many small tensors. A
// backup of few has only .npy files, which are the easiest for other programs to read.
constexpr size_t kTensorsNeverPacked = 256;
constexpr int64_t kLeastUnpackedBytes = 1 << 20;

// A pack waits in memory, since its header comes first.
constexpr size_t kFullPackBytes = 16 << 20;
constexpr size_t kFullPackTensors = 16'384;

// The .safetensors format has no c128, so such a tensor is packed as pairs of f64.
TensorType PackedType(TensorType type) {
  if (type.dtype != Dtype::kC128) return type;
  type.dtype = Dtype::kF64;
  type.shape.push_back(2);
  return type;
}

class FullWriter final : public BackupWriter {
 public:
  explicit FullWriter(FolderWriter& folder) : folder_(folder) {}

  absl::Status Begin(const Listing& tensor) override {
    const size_t number = manifest_.entries.size();
    const int64_t size = *ByteSize(tensor.type);
    own_file_.reset();
    pack_bytes_.resize(pack_end_);
    if (number >= kTensorsNeverPacked && size < kLeastUnpackedBytes) {
      current_ = {tensor, {PackName(), static_cast<int64_t>(pack_end_), size}};
      return absl::OkStatus();
    }
    const std::string header = files::NpyHeader(tensor.type);
    current_ = {tensor, {NpyFileName(number), std::ssize(header), size}};
    ASSIGN_OR_RETURN(own_file_, folder_.NewFile(current_.location.file));
    RETURN_IF_ERROR(own_file_->Start(std::ssize(header) + size));
    return own_file_->Write(header);
  }

  absl::Status Append(wire::Bytes bytes) override {
    if (own_file_) return own_file_->Write(AsText(bytes));
    absl::StrAppend(&pack_bytes_, AsText(bytes));
    return absl::OkStatus();
  }

  absl::Status End() override {
    manifest_.entries.push_back(std::move(current_));
    if (own_file_) return folder_.Commit(*own_file_);
    packed_entries_.push_back(manifest_.entries.size() - 1);
    pack_end_ = pack_bytes_.size();
    const bool is_full = pack_end_ >= kFullPackBytes || packed_entries_.size() >= kFullPackTensors;
    return is_full ? SavePack() : absl::OkStatus();
  }

  absl::StatusOr<Manifest> Finish() override {
    if (!packed_entries_.empty()) RETURN_IF_ERROR(SavePack());
    return std::move(manifest_);
  }

 private:
  std::string PackName() const { return absl::StrCat("pack", saved_packs_, ".safetensors"); }

  absl::Status SavePack() {
    std::vector<NamedType> tensors;
    tensors.reserve(packed_entries_.size());
    for (const size_t number : packed_entries_) {
      const Listing& tensor = manifest_.entries[number].tensor;
      tensors.push_back({tensor.name, PackedType(tensor.type)});
    }
    ASSIGN_OR_RETURN(const std::string header, files::SafetensorsHeader(tensors));
    RETURN_IF_ERROR(folder_.Save(PackName(), {header, {pack_bytes_.data(), pack_end_}}));
    for (const size_t number : packed_entries_) {
      manifest_.entries[number].location.offset += std::ssize(header);
    }
    ++saved_packs_;
    packed_entries_.clear();
    pack_end_ = 0;
    return absl::OkStatus();
  }

  FolderWriter& folder_;
  Manifest manifest_;
  ManifestEntry current_;
  std::unique_ptr<files::OutputFile> own_file_;  // Null if the current tensor is packed.

  size_t saved_packs_ = 0;
  std::vector<size_t> packed_entries_;  // Those in the pack that is being filled.
  std::string pack_bytes_;
  size_t pack_end_ = 0;  // Where the bytes of the last tensor that has ended stop.
};

}  // namespace

std::unique_ptr<BackupWriter> MakeFullWriter(FolderWriter& folder) {
  return std::make_unique<FullWriter>(folder);
}

}  // namespace tensorops::cli
