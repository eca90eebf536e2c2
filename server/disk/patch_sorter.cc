#include "server/disk/patch_sorter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr int64_t kMostChunkBytes = 1 << 20;

// Its bytes follow it, unless they are zeros.
struct ChangeHeader {
  uint32_t offset;
  uint32_t size : 31;
  uint32_t is_zero : 1;
};

constexpr int64_t kChangeHeaderBytes = sizeof(ChangeHeader);

}  // namespace

PatchSorter::PatchSorter(Folder& folder, std::unique_ptr<File> file, size_t buckets,
                         int64_t chunk_bytes)
    : folder_(folder),
      file_(std::move(file)),
      chunk_bytes_(chunk_bytes),
      buffers_(std::in_place, buckets * chunk_bytes),
      buckets_(buckets) {}

absl::StatusOr<std::unique_ptr<PatchSorter>> PatchSorter::Create(Folder& folder, size_t buckets,
                                                                 int64_t memory) {
  ASSIGN_OR_RETURN(auto file, folder.files().Open(folder.DataPath(folder.NewFileId()),
                                                  FileSystem::Mode::kCreate));
  const int64_t blocks = memory / static_cast<int64_t>(buckets) / kDiskBlockBytes;
  const int64_t chunk_bytes =
      std::clamp(blocks * kDiskBlockBytes, kDiskBlockBytes, kMostChunkBytes);
  return std::unique_ptr<PatchSorter>(
      new PatchSorter(folder, std::move(file), buckets, chunk_bytes));
}

absl::Status PatchSorter::Add(size_t bucket, int64_t offset, int64_t size, const std::byte* bytes) {
  int64_t& buffered = buckets_[bucket].buffered;
  while (size > 0) {
    if (buffered + kChangeHeaderBytes >= chunk_bytes_) RETURN_IF_ERROR(Flush(bucket));
    const int64_t count =
        bytes == nullptr ? size : std::min(size, chunk_bytes_ - buffered - kChangeHeaderBytes);
    const ChangeHeader header{static_cast<uint32_t>(offset), static_cast<uint32_t>(count),
                              bytes == nullptr ? 1U : 0U};
    std::byte* const target = &BufferOf(bucket)[buffered];
    std::memcpy(target, &header, kChangeHeaderBytes);
    buffered += kChangeHeaderBytes;
    if (bytes != nullptr) {
      std::memcpy(target + kChangeHeaderBytes, std::exchange(bytes, bytes + count), count);
      buffered += count;
    }
    offset += count;
    size -= count;
  }
  return absl::OkStatus();
}

absl::Status PatchSorter::Flush(size_t bucket) {
  const int64_t size = std::exchange(buckets_[bucket].buffered, 0);
  if (size == 0) return absl::OkStatus();
  const Bytes blocks = BufferOf(bucket).first(InWholeDiskBlocks(size));
  RETURN_IF_ERROR(file_->Write(file_bytes_, blocks));
  folder_.CountWritten(std::ssize(blocks));
  buckets_[bucket].chunks.push_back({file_bytes_, size, Hash(blocks.first(size))});
  file_bytes_ += std::ssize(blocks);
  return absl::OkStatus();
}

absl::Status PatchSorter::Finish() {
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) RETURN_IF_ERROR(Flush(bucket));
  buffers_.emplace(chunk_bytes_);
  return absl::OkStatus();
}

absl::Status PatchSorter::Apply(size_t bucket, absl::Span<std::byte> target) const {
  for (const Chunk& chunk : buckets_[bucket].chunks) {
    RETURN_IF_ERROR(
        file_->Read(chunk.offset, buffers_->span().first(InWholeDiskBlocks(chunk.size))));
    Bytes bytes = buffers_->span().first(chunk.size);
    if (Hash(bytes) != chunk.checksum) return Damaged(file_->path(), "a checksum is wrong");
    while (!bytes.empty()) {
      ChangeHeader header{};
      std::memcpy(&header, bytes.data(), kChangeHeaderBytes);
      bytes.remove_prefix(kChangeHeaderBytes);
      if (header.is_zero != 0) {
        std::memset(&target[header.offset], 0, header.size);
      } else {
        std::memcpy(&target[header.offset], bytes.data(), header.size);
        bytes.remove_prefix(header.size);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorops::server
