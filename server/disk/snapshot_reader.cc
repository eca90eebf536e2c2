#include "server/disk/snapshot_reader.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/base/status.h"
#include "server/disk/patches.h"

namespace tensorops::server {
namespace {

constexpr int64_t kMostBorrowedBytes = 1 << 30;

}  // namespace

void ListParts(const DiskTensor& tensor, int64_t extent_bytes, std::vector<SnapshotPart>& parts) {
  for (int64_t index = 0; index * extent_bytes < tensor.bytes; ++index) {
    const auto found = tensor.extents.find(index);
    const DiskExtent extent = found == tensor.extents.end() ? DiskExtent() : found->second;
    SnapshotPart& part =
        parts.emplace_back(extent.stored, ExtentRange(index, extent_bytes, tensor.bytes).size(),
                           extent.dirty_since.has_value());
    part.stored.tensor = tensor.entry.id;
    part.stored.index = index;
  }
}

SnapshotReader::SnapshotReader(DiskState& disk, MemoryPool& pool, std::vector<SnapshotPart> parts,
                               LogRange log, std::function<absl::Status()> check)
    : disk_(disk), pool_(pool), parts_(std::move(parts)), log_(log), check_(std::move(check)) {}

size_t SnapshotReader::CutIntoBatches(int64_t bytes) {
  size_t batch = 0;
  size_t dirty_batches = 0;
  bool is_dirty = false;
  int64_t offset = 0;
  for (SnapshotPart& part : parts_) {
    if (offset + part.size > bytes) {
      ++batch;
      offset = 0;
      is_dirty = false;
    }
    part.batch = batch;
    part.offset = std::exchange(offset, offset + part.size);
    if (part.is_dirty && !std::exchange(is_dirty, true)) ++dirty_batches;
  }
  return dirty_batches;
}

absl::Status SnapshotReader::Prepare() {
  int64_t bytes = 0;
  for (const SnapshotPart& part : parts_) bytes += part.size;
  const absl::Status sorted =
      CutIntoBatches(disk_.extent_bytes) > 1 ? SortPatches() : absl::OkStatus();
  if (CauseOf(sorted) == Cause::kDiskFull || CauseOf(sorted) == Cause::kStorageFailure) {
    sorted_ = nullptr;
    const int64_t lent = std::min({bytes, (pool_.limit() - pool_.used()) / 4, kMostBorrowedBytes});
    if (lent > disk_.extent_bytes) borrowed_ = pool_.Allocate(lent).value_or(nullptr);
  } else {
    RETURN_IF_ERROR(sorted);
  }
  memory_ = borrowed_ != nullptr ? absl::MakeSpan(borrowed_->data(), borrowed_->size())
                                 : own_.emplace(std::min(bytes, disk_.extent_bytes)).span();
  CutIntoBatches(std::ssize(memory_));
  return absl::OkStatus();
}

absl::Status SnapshotReader::SortPatches() {
  Folder& folder = *disk_.folder;
  ASSIGN_OR_RETURN(const int64_t free, folder.files().FreeBytes(folder.path()));
  // Writers need the space more.
  if (std::cmp_less(free / 2, log_.to - log_.from))
    return FileError(ENOSPC, "sort the log in", folder.path());
  ASSIGN_OR_RETURN(sorted_,
                   PatchSorter::Create(folder, parts_.back().batch + 1, disk_.extent_bytes));
  RETURN_IF_ERROR(ReadPatches(parts_, [&](const SnapshotPart& part, const PatchPart& patch) {
    return sorted_->Add(part.batch, part.offset + patch.offset,
                        std::min(patch.size, part.size - patch.offset), patch.bytes);
  }));
  return sorted_->Finish();
}

absl::StatusOr<absl::Span<const SnapshotPart>> SnapshotReader::NextBatch() {
  const size_t first = next_;
  if (first == parts_.size()) return absl::Span<const SnapshotPart>();
  if (first == 0) RETURN_IF_ERROR(Prepare());
  for (; next_ < parts_.size() && parts_[next_].batch == parts_[first].batch; ++next_) {
    SnapshotPart& part = parts_[next_];
    part.bytes = memory_.subspan(part.offset, part.size);
    std::memset(part.bytes.data(), 0, part.size);
    RETURN_IF_ERROR(ReadExtent(*disk_.folder, part.stored, part.bytes));
    RETURN_IF_ERROR(check_());
  }
  const auto batch = absl::MakeConstSpan(parts_).subspan(first, next_ - first);
  const auto write = [](const SnapshotPart& part, const PatchPart& patch) {
    patch.WriteTo(part.bytes);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(sorted_ != nullptr ? sorted_->Apply(batch.front().batch, memory_)
                                     : ReadPatches(batch, write));
  return batch;
}

absl::Status SnapshotReader::ReadPatches(absl::Span<const SnapshotPart> parts,
                                         PartVisitor visit) const {
  absl::flat_hash_map<TensorId, absl::flat_hash_map<int64_t, const SnapshotPart*>> dirty;
  for (const SnapshotPart& part : parts) {
    if (part.is_dirty) dirty[part.stored.tensor][part.stored.index] = &part;
  }
  if (dirty.empty()) return absl::OkStatus();
  return ReadLogRange(
      *disk_.folder, disk_.salt, disk_.segments.Holding(log_), log_, [&](const LogRecord& record) {
        const auto take = [&](const PatchEntry& patch, const Path& source) {
          absl::Status status = check_();
          const auto tensor = dirty.find(patch.tensor);
          if (tensor == dirty.end()) return status;
          if (!IsWellFormed(patch, disk_.extent_bytes))
            return Damaged(source, "a patch is malformed");
          ForEachPart(patch, disk_.extent_bytes, [&](const PatchPart& changed) {
            const auto part = tensor->second.find(changed.index);
            if (!status.ok() || part == tensor->second.end()) return;
            if (record.start.position >= part->second->stored.position)
              status = visit(*part->second, changed);
          });
          return status;
        };
        return ForEachEntry(record.entries, record.segment, [&](const Entry& entry) {
          return ForEachPatch(entry, *disk_.folder, record.segment, take);
        });
      });
}

}  // namespace tensorops::server
