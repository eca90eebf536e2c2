// Reads a snapshot's bytes from its extents and the log, with the tensors never loaded whole.
//
// It reads an extent's worth at a time. One pass over the log first sorts the patches by those
// batches, into a scratch file. If the disk has no room for that, each batch takes a pass of its
// own, and so it borrows some of the pool's free memory to make the batches larger.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/memory_pool.h"
#include "server/disk/disk_state.h"
#include "server/disk/patch_sorter.h"
#include "server/disk/patches.h"

namespace tensorops::server {

// One extent of a snapshot's tensor.
struct SnapshotPart {
  ExtentEntry stored;  // With its tensor and index, even if it is all zeros.
  int64_t size = 0;
  bool is_dirty = false;
  // The reader sets these. The bytes last until its next batch.
  size_t batch = 0;
  int64_t offset = 0;  // In the batch.
  absl::Span<std::byte> bytes;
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
  using PartVisitor = absl::FunctionRef<absl::Status(const SnapshotPart&, const PatchPart&)>;

  absl::Status Prepare();
  // Returns how many batches have a dirty part.
  size_t CutIntoBatches(int64_t bytes);
  absl::Status SortPatches();
  absl::Status ReadPatches(absl::Span<const SnapshotPart> parts, PartVisitor visit) const;

  DiskState& disk_;
  MemoryPool& pool_;
  std::vector<SnapshotPart> parts_;
  const LogRange log_;
  const std::function<absl::Status()> check_;
  size_t next_ = 0;
  std::unique_ptr<PatchSorter> sorted_;
  BufferPtr borrowed_;
  std::optional<AlignedBuffer> own_;
  absl::Span<std::byte> memory_;
};

}  // namespace tensorops::server
