#include "server/disk/snapshot_folding.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/log.h"
#include "server/disk/snapshot_reader.h"

namespace tensorops::server {
namespace {

constexpr absl::Duration kFoldRetryInterval = absl::Seconds(10);

// While there are writers, each stretch of work is followed by a rest this many times as long.
constexpr absl::Duration kLeastStretch = absl::Milliseconds(10);
constexpr int kRestPerWork = 7;

}  // namespace

SnapshotFolding::SnapshotFolding(DiskState& disk, Checkpointer& checkpointer, MemoryPool& pool)
    : disk_(disk), checkpointer_(checkpointer), pool_(pool), thread_([this] { Loop(); }) {}

SnapshotFolding::~SnapshotFolding() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    changed_.SignalAll();
  }
  thread_.join();
}

void SnapshotFolding::Wake() {
  const absl::MutexLock lock(&mutex_);
  is_wanted_ = true;
  changed_.SignalAll();
}

absl::Status SnapshotFolding::Await(const DiskSnapshot& snapshot, const Caller& caller) {
  const auto is_folded = [&] {
    const absl::MutexLock lock(&disk_.mutex);
    return snapshot.is_folded();
  };
  const absl::MutexLock lock(&mutex_);
  if (is_folded()) return absl::OkStatus();
  const int64_t round = rounds_begun_ + 1;
  awaited_.push_back(&snapshot);
  is_wanted_ = true;
  changed_.SignalAll();
  absl::Status status;
  while (status.ok() && !is_folded()) {
    status = rounds_ended_ >= round && failures_.contains(&snapshot)
                 ? failures_[&snapshot]
                 : caller.Wait(changed_, mutex_);
  }
  awaited_.erase(std::ranges::find(awaited_, &snapshot));
  return status;
}

void SnapshotFolding::Loop() {
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    if (!std::exchange(is_wanted_, false)) {
      is_wanted_ |= changed_.WaitWithTimeout(
          &mutex_, failures_.empty() ? absl::InfiniteDuration() : kFoldRetryInterval);
      continue;
    }
    ++rounds_begun_;
    mutex_.Unlock();
    disk_.mutex.Lock();
    Inventory::Snapshots snapshots = disk_.inventory.snapshots();
    disk_.mutex.Unlock();
    absl::flat_hash_map<const DiskSnapshot*, absl::Status> failures;
    while (const auto snapshot = TakeNext(snapshots)) {
      if (snapshot->entry.name.empty()) continue;
      absl::Status status = Fold(*snapshot);
      const absl::MutexLock disk_lock(&disk_.mutex);
      if (!snapshot->is_folded()) failures[snapshot.get()] = std::move(status);
    }
    mutex_.Lock();
    if (!stopping_ && failures_.empty() && !failures.empty()) {
      Log(LogLevel::kWarning, "a snapshot keeps its log, since that cannot be folded",
          {{"error", failures.begin()->second.message()}});
    }
    failures_ = std::move(failures);
    ++rounds_ended_;
    changed_.SignalAll();
  }
}

// One that a caller is waiting for, or else the oldest. Null if there is none.
std::shared_ptr<DiskSnapshot> SnapshotFolding::TakeNext(Inventory::Snapshots& snapshots) {
  const absl::MutexLock lock(&mutex_);
  changed_.SignalAll();
  if (snapshots.empty() || stopping_) return nullptr;
  auto next =
      std::ranges::find_first_of(snapshots, awaited_, {}, &std::shared_ptr<DiskSnapshot>::get);
  if (next == snapshots.end()) next = snapshots.begin();
  std::shared_ptr<DiskSnapshot> snapshot = std::move(*next);
  snapshots.erase(next);
  return snapshot;
}

absl::Status SnapshotFolding::GiveWayToWriters() {
  const absl::Duration worked = absl::Now() - working_since_;
  if (worked < kLeastStretch) return absl::OkStatus();
  const bool has_writers = disk_.log.volume() != seen_volume_;
  seen_volume_ = disk_.log.volume();
  const absl::Time until =
      absl::Now() + (has_writers ? kRestPerWork * worked : absl::ZeroDuration());
  const absl::MutexLock lock(&mutex_);
  while (!stopping_ && awaited_.empty() && absl::Now() < until)
    changed_.WaitWithDeadline(&mutex_, until);
  working_since_ = absl::Now();
  return stopping_ ? Stopping() : absl::OkStatus();
}

absl::Status SnapshotFolding::Fold(DiskSnapshot& snapshot) {
  std::vector<SnapshotPart> parts;
  LogRange log;
  {
    const absl::MutexLock lock(&disk_.mutex);
    if (snapshot.is_folded()) return absl::OkStatus();
    disk_.inventory.ShareExtents(snapshot);
    log = snapshot.needed_log();
    for (const auto& [id, tensor] : snapshot.tensors) ListParts(tensor, disk_.extent_bytes, parts);
  }
  std::erase_if(parts, [](const SnapshotPart& part) { return !part.is_dirty; });
  RETURN_IF_ERROR(disk_.log.AwaitDurable(log.to));
  working_since_ = absl::Now();
  SnapshotReader reader(disk_, pool_, std::move(parts), log, [this] { return GiveWayToWriters(); });
  for (absl::Span<const SnapshotPart> batch;;) {
    if (batch.empty()) {
      ASSIGN_OR_RETURN(batch, reader.NextBatch());
    }
    // One file at a time, so that writers can be given way to in between.
    std::vector<Bytes> contents;
    for (int64_t bytes = 0; contents.size() < batch.size() &&
                            (bytes += batch[contents.size()].size) <= disk_.extent_bytes;) {
      contents.push_back(batch[contents.size()].bytes);
    }
    RETURN_IF_ERROR(checkpointer_.HoldReserves());
    ASSIGN_OR_RETURN(std::vector<ExtentEntry> copies,
                     WritePacked(*disk_.folder, disk_.extent_bytes, contents));
    for (auto [copy, part] : std::views::zip(copies, batch)) {
      copy.tensor = part.stored.tensor;
      copy.index = part.stored.index;
    }
    bool is_done = false;
    {
      const absl::MutexLock lock(&disk_.mutex);
      disk_.inventory.InstallFolded(snapshot, copies);
      if (batch.empty()) snapshot.entry.replay_from = snapshot.entry.position;
      is_done = snapshot.is_folded();
    }
    checkpointer_.NoteRecord(/*frees_space=*/is_done);
    if (is_done) return absl::OkStatus();
    batch.remove_prefix(copies.size());
    RETURN_IF_ERROR(GiveWayToWriters());
  }
}

}  // namespace tensorops::server
