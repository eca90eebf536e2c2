// Reads a snapshot's bytes from its extents and the log, with the tensors never loaded whole.
//
// It reads as many extents at a time as its memory holds. If some are dirty, each such batch takes
// one pass over the log that the snapshot needs. So it borrows a part of the pool's free memory,
// though it can do with none.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/memory_pool.h"
#include "server/disk/disk_state.h"

namespace tensorops::server {

// One extent of a snapshot's tensor.
struct SnapshotPart {
  ExtentEntry stored;  // With its tensor and index, even if it is all zeros.
  int64_t size = 0;
  bool is_dirty = false;
  absl::Span<std::byte> bytes;  // Set by the reader, until its next batch.
};

// In order. The caller holds the disk's mutex.
void ListParts(const DiskTensor& tensor, int64_t extent_bytes, std::vector<SnapshotPart>& parts);

class SnapshotReader {
 public:
  // `log` must be durable. `check` is called often, and may pause or stop the work.
  SnapshotReader(DiskState& disk, MemoryPool& pool, std::vector<SnapshotPart> parts, LogRange log,
                 std::function<absl::Status()> check);

  // The next parts, with their bytes. Empty once there are no more.
  absl::StatusOr<absl::Span<const SnapshotPart>> NextBatch();

 private:
  absl::Status ApplyLog(absl::Span<const SnapshotPart> batch) const;

  DiskState& disk_;
  std::vector<SnapshotPart> parts_;
  const LogRange log_;
  const std::function<absl::Status()> check_;
  size_t next_ = 0;
  BufferPtr borrowed_;
  std::optional<AlignedBuffer> own_;  // If the pool has too little to lend.
  absl::Span<std::byte> memory_;
};

}  // namespace tensorops::server
