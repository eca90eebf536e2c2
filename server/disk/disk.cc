#include "server/disk/disk.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// One synced record sets this many versions aside.
constexpr Version kVersionsAtOnce = Version{1} << 28;

// The next segment is readied when the log has room for only this many more frames.
constexpr int64_t kFramesAhead = 16;

bool IsPartOfDelete(const Entry& entry) {
  return std::holds_alternative<DropEntry>(entry) ||
         std::holds_alternative<DropSnapshotEntry>(entry) ||
         std::holds_alternative<RequestEntry>(entry);
}

// Starting from the clock keeps an emptied or restored folder from repeating old versions.
Version FirstVersion(Version ceiling) {
  return std::max<Version>(ceiling, std::max<int64_t>(absl::ToUnixMicros(absl::Now()), 1));
}

}  // namespace

Disk::Disk(std::unique_ptr<Folder> folder, const DiskOptions& options, Recovered recovered)
    : state_(std::move(folder), options, std::move(recovered)) {
  const absl::MutexLock lock(&state_.mutex);
  next_version_ = FirstVersion(state_.inventory.ceiling());
}

absl::StatusOr<Version> Disk::NewVersions(int64_t count, const Caller& caller) {
  const Version first = next_version_.fetch_add(count);
  if (first + count <= version_ceiling_) return first;
  caller.will_block();
  const CeilingEntry entry{first + count + kVersionsAtOnce};
  const auto build = [&](Record& record) {
    record.Add(entry);
    return absl::OkStatus();
  };
  Position end = 0;
  RETURN_IF_ERROR(Append(build, caller, [&](Position position) { end = position; }));
  RETURN_IF_ERROR(AwaitDurable(end));
  // If a racing writer's higher ceiling is lost here, it is only raised again sooner.
  version_ceiling_ = entry.ceiling;
  return first;
}

absl::Status Disk::AwaitRoom(const Caller& caller) {
  RETURN_IF_ERROR(failure());
  RETURN_IF_ERROR(checkpointer_->AwaitRoom(caller));
  // While one writer readies a segment, the others go on in what is left.
  const DiskTuning& tuning = state_.options.tuning;
  const int64_t ahead = std::max(
      std::min(kFramesAhead * state_.log.usual_frame_bytes(), tuning.most_segment_bytes / 4),
      tuning.least_segment_bytes / 2);
  if (state_.log.HasRoom(ahead) || is_making_room_.exchange(true)) return absl::OkStatus();
  caller.will_block();
  const absl::MutexLock lock(&room_mutex_);
  MakeRoom(ahead, /*reserve=*/nullptr).IgnoreError();  // The write may still fit.
  is_making_room_ = false;
  return absl::OkStatus();
}

absl::Status Disk::MakeRoom(int64_t bytes, Reserve* reserve) {
  while (!state_.log.HasRoom(bytes)) {
    absl::Status status = checkpointer_->HoldReserves();
    if (status.ok()) status = state_.segments.Prepare(state_.log.frames_are_small());
    if (absl::IsResourceExhausted(status) && reserve != nullptr) {
      status = reserve->LendTo([&] { return state_.segments.PrepareSmall(); });
    }
    RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status Disk::Append(absl::FunctionRef<absl::Status(Record&)> build, const Caller& caller,
                          absl::FunctionRef<void(Position)> on_logged) {
  const auto attempt = [&] {
    RETURN_IF_ERROR(failure());
    Record record(state_, caller);
    RETURN_IF_ERROR(build(record));
    RETURN_IF_ERROR(record.SpillIfLarge());
    RETURN_IF_ERROR(TryAppend(record, on_logged));
    if (record.StartsWith<SnapshotEntry>()) folding_->Wake();
    return absl::OkStatus();
  };
  absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  caller.will_block();
  return checkpointer_->Reclaim().ok() ? attempt() : status;
}

absl::Status Disk::TryAppend(Record& record, absl::FunctionRef<void(Position)> on_logged) {
  const bool frees_space = std::ranges::all_of(record.entries_, IsPartOfDelete);
  std::string entries;
  for (const Entry& entry : record.entries_) AppendEntry(entry, entries);
  const bool has_patches = record.spill_.file == 0;
  const int64_t size = std::ssize(entries) + (has_patches ? record.patch_bytes_ : 0);
  const auto encode = [&](ByteSink sink) {
    sink(AsBytes(entries));
    for (size_t i = 0; has_patches && i < record.patches_.size(); ++i)
      record.patches_[i].Encode(sink);
  };
  // Other writes leave some of the log for deletes, and take no disk space that is held back.
  const int64_t needed = size + (frees_space ? 0 : state_.options.tuning.least_segment_bytes / 4);
  if (!record.new_files_.empty())
    RETURN_IF_ERROR(checkpointer_->HoldReserves(record.extent_bytes_));
  for (;;) {
    {
      const absl::MutexLock lock(&state_.mutex);
      RETURN_IF_ERROR(failure());
      if (state_.log.HasRoom(needed)) {
        Inventory& inventory = state_.inventory;
        const LogMark start = state_.log.end();
        const int64_t garbage = inventory.files().garbage().bytes;
        for (const Entry& entry : record.entries_) inventory.Apply(entry, start);
        for (const LivePatch& patch : record.patches_) {
          inventory.NotePatch(patch.tensor, patch.offsets,
                              {patch.shift, patch.shift + patch.run_bytes}, start);
        }
        record.new_files_.clear();
        on_logged(state_.log.Append(size, record.spill_.size, encode));
        checkpointer_->NoteRecord(frees_space || inventory.files().garbage().bytes > garbage);
        return absl::OkStatus();
      }
    }
    record.caller_.will_block();
    const absl::MutexLock lock(&room_mutex_);
    Reserve& reserve =
        record.StartsWith<DropSnapshotEntry>() ? state_.snapshot_reserve : state_.delete_reserve;
    RETURN_IF_ERROR(MakeRoom(needed, frees_space ? &reserve : nullptr));
  }
}

Position Disk::end() {
  const absl::MutexLock lock(&state_.mutex);
  return state_.log.end().position;
}

absl::StatusOr<std::shared_ptr<const DiskSnapshot>> Disk::Lease(const Name& prefix) {
  state_.mutex.Lock();
  const DiskSnapshot* const added =
      state_.inventory.AddSnapshot({.prefix = prefix, .position = state_.log.end().position}).get();
  state_.mutex.Unlock();
  std::shared_ptr<const DiskSnapshot> lease(added, [this](const DiskSnapshot* ended) {
    const absl::MutexLock lock(&state_.mutex);
    state_.inventory.DropSnapshot(*ended);
    checkpointer_->NoteRecord(/*frees_space=*/true);
  });
  RETURN_IF_ERROR(AwaitDurable(lease->entry.position));
  return lease;
}

absl::StatusOr<std::shared_ptr<const DiskSnapshot>> Disk::FindFolded(const std::string& name,
                                                                     const Caller& caller) {
  state_.mutex.Lock();
  std::shared_ptr<const DiskSnapshot> snapshot = state_.inventory.FindSnapshot(name);
  state_.mutex.Unlock();
  if (snapshot != nullptr) RETURN_IF_ERROR(folding_->Await(*snapshot, caller));
  return snapshot;
}

std::vector<SnapshotListing> Disk::ListSnapshots() {
  std::vector<SnapshotListing> listed;
  const absl::MutexLock lock(&state_.mutex);
  for (const auto& snapshot : state_.inventory.snapshots()) {
    const SnapshotEntry& entry = snapshot->entry;
    if (entry.name.empty()) continue;
    SnapshotListing& listing =
        listed.emplace_back(entry.name, entry.prefix, absl::FromUnixMicros(entry.micros),
                            std::ssize(snapshot->tensors));
    const FileUses& files = state_.inventory.files();
    absl::flat_hash_set<FileId> counted;
    for (const auto& [id, tensor] : snapshot->tensors) {
      listing.bytes += tensor.bytes;
      for (const auto& [index, extent] : tensor.extents) {
        if (extent.dirty_since) {
          listing.held_bytes += ExtentRange(index, state_.extent_bytes, tensor.bytes).size();
        } else if (extent.stored.file != 0 &&
                   !files.IsUsedBy(extent.stored.file, FileUses::kTensors) &&
                   counted.insert(extent.stored.file).second) {
          listing.held_bytes += files.SizeOf(extent.stored.file);
        }
      }
    }
  }
  return listed;
}

int64_t Disk::SnapshotHeapBytes(const Name& prefix) {
  const absl::MutexLock lock(&state_.mutex);
  return HeapBytes(state_.inventory.tensors(), prefix);
}

absl::StatusOr<std::vector<ExtentEntry>> Disk::Stage(absl::Span<const Bytes> parts) {
  const auto attempt = [&]() -> absl::StatusOr<std::vector<ExtentEntry>> {
    RETURN_IF_ERROR(checkpointer_->HoldReserves(state_.extent_bytes));
    return WritePacked(*state_.folder, state_.extent_bytes, parts);
  };
  absl::StatusOr<std::vector<ExtentEntry>> extents = attempt();
  return absl::IsResourceExhausted(extents.status()) && checkpointer_->Reclaim().ok()
             ? attempt()
             : std::move(extents);
}

void Disk::AddUsage(Usage& usage) {
  usage.written_bytes = state_.folder->written_bytes();
  usage.throttled = checkpointer_->throttled();
  usage.checkpoints_fail = checkpointer_->is_failing();
  const absl::MutexLock lock(&state_.mutex);
  usage.snapshots = std::ranges::count_if(state_.inventory.snapshots(), [](const auto& snapshot) {
    return !snapshot->entry.name.empty();
  });
  const LogMark end = state_.log.end();
  usage.log_bytes = end.volume - state_.inventory.OldestDirty().value_or(end).volume;
  usage.disk_bytes =
      state_.inventory.files().bytes() + state_.segments.bytes() + state_.folder->spare_bytes();
}

}  // namespace tensorops::server
