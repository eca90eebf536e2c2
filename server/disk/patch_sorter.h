// Sorts changed bytes into buckets through a scratch file, so that one pass over a log is enough
// for any number of extents.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/aligned_buffer.h"
#include "server/disk/folder.h"

namespace tensorops::server {

// Its file is removed with it, or at the next start.
class PatchSorter {
 public:
  // Its buffers take about `memory` bytes in all, until Finish.
  static absl::StatusOr<std::unique_ptr<PatchSorter>> Create(Folder& folder, size_t buckets,
                                                             int64_t memory);
  ~PatchSorter() { folder_.Discard(file_->path()); }

  // Says that `size` bytes go to `offset` in a bucket. `bytes` is null for zeros.
  absl::Status Add(size_t bucket, int64_t offset, int64_t size, const std::byte* bytes);
  absl::Status Finish();

  // Makes a bucket's changes to `target`, in the order that they were added.
  absl::Status Apply(size_t bucket, absl::Span<std::byte> target) const;

 private:
  struct Chunk {
    int64_t offset = 0;
    int64_t size = 0;
    uint64_t checksum = 0;
  };

  struct Bucket {
    int64_t buffered = 0;
    std::vector<Chunk> chunks;
  };

  PatchSorter(Folder& folder, std::unique_ptr<File> file, size_t buckets, int64_t chunk_bytes);

  absl::Span<std::byte> BufferOf(size_t bucket) const {
    return buffers_->span().subspan(bucket * chunk_bytes_, chunk_bytes_);
  }
  absl::Status Flush(size_t bucket);

  Folder& folder_;
  const std::unique_ptr<File> file_;
  const int64_t chunk_bytes_;
  std::optional<AlignedBuffer> buffers_;
  std::vector<Bucket> buckets_;
  int64_t file_bytes_ = 0;
};

}  // namespace tensorops::server
