#include "server/disk/snapshot_reader.h"

#include <algorithm>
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
    : disk_(disk), parts_(std::move(parts)), log_(log), check_(std::move(check)) {
  int64_t bytes = 0;
  for (const SnapshotPart& part : parts_) bytes += part.size;
  const int64_t lent = std::min({bytes, (pool.limit() - pool.used()) / 4, kMostBorrowedBytes});
  if (lent > disk.extent_bytes && std::ranges::any_of(parts_, &SnapshotPart::is_dirty)) {
    borrowed_ = pool.Allocate(lent).value_or(nullptr);
  }
  memory_ = borrowed_ != nullptr
                ? absl::MakeSpan(borrowed_->data(), lent)
                : own_.emplace(std::clamp<int64_t>(bytes, 1, disk.extent_bytes)).span();
}

absl::StatusOr<absl::Span<const SnapshotPart>> SnapshotReader::NextBatch() {
  const size_t first = next_;
  for (absl::Span<std::byte> free = memory_;
       next_ < parts_.size() && parts_[next_].size <= std::ssize(free); ++next_) {
    SnapshotPart& part = parts_[next_];
    part.bytes = free.first(part.size);
    free.remove_prefix(part.size);
    std::memset(part.bytes.data(), 0, part.size);
    RETURN_IF_ERROR(ReadExtent(*disk_.folder, part.stored, part.bytes));
    RETURN_IF_ERROR(check_());
  }
  const auto batch = absl::MakeConstSpan(parts_).subspan(first, next_ - first);
  RETURN_IF_ERROR(ApplyLog(batch));
  return batch;
}

absl::Status SnapshotReader::ApplyLog(absl::Span<const SnapshotPart> batch) const {
  absl::flat_hash_map<TensorId, absl::flat_hash_map<int64_t, const SnapshotPart*>> dirty;
  for (const SnapshotPart& part : batch) {
    if (part.is_dirty) dirty[part.stored.tensor][part.stored.index] = &part;
  }
  if (dirty.empty()) return absl::OkStatus();
  return ReadLogRange(
      *disk_.folder, disk_.salt, disk_.segments.Holding(log_), log_, [&](const LogRecord& record) {
        const auto write = [&](const PatchEntry& patch, const Path& source) {
          const auto tensor = dirty.find(patch.tensor);
          if (tensor == dirty.end()) return check_();
          if (!IsWellFormed(patch, disk_.extent_bytes))
            return Damaged(source, "a patch is malformed");
          WritePatch(patch, disk_.extent_bytes, [&](int64_t index) -> absl::Span<std::byte> {
            const auto part = tensor->second.find(index);
            if (part == tensor->second.end() ||
                record.start.position < part->second->stored.position)
              return {};
            return part->second->bytes;
          });
          return check_();
        };
        return ForEachEntry(record.entries, record.segment, [&](const Entry& entry) {
          return ForEachPatch(entry, *disk_.folder, record.segment, write);
        });
      });
}

}  // namespace tensorops::server
