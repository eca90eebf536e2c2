#include "server/disk/checkpointer.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/log.h"
#include "server/disk/manifest.h"

namespace tensorops::server {
namespace {

constexpr absl::Duration kRetryInterval = absl::Seconds(1);

// A manifest is written once it would free this many times its own size.
constexpr int64_t kManifestPayback = 4;

// At most this many are written while the log grows by its whole length.
constexpr int64_t kManifestsPerLog = 16;

// The plan is made anew this many times while the log grows by its least length.
constexpr int64_t kPlansPerLeastLog = 4;

}  // namespace

Checkpointer::Checkpointer(DiskState& disk, CheckpointSource& source)
    : disk_(disk),
      source_(source),
      allowed_volume_(disk.log.volume() + disk.options.checkpoint_bytes),
      thread_([this] { Loop(); }) {}

Checkpointer::~Checkpointer() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    wanted_.Signal();
  }
  thread_.join();
}

absl::Status Checkpointer::AwaitRoom(const Caller& caller) {
  if (disk_.log.volume() <= allowed_volume_) return absl::OkStatus();
  const absl::Time start = absl::Now();
  const absl::MutexLock lock(&mutex_);
  absl::Status status;
  while (status.ok() && disk_.log.volume() > allowed_volume_) {
    is_wanted_ = true;
    if (!failure_.ok()) return WithContext("the log is full, and checkpoints fail", failure_);
    wanted_.Signal();
    status = caller.Wait(progressed_, mutex_);
  }
  throttled_nanos_ += absl::ToInt64Nanoseconds(absl::Now() - start);
  return status;
}

void Checkpointer::NoteRecord(bool frees_space) {
  if (!frees_space && disk_.log.volume() < wake_volume_) return;
  const absl::MutexLock lock(&mutex_);
  if (!std::exchange(is_wanted_, true) && (failure_.ok() || frees_space)) wanted_.Signal();
}

bool Checkpointer::is_failing() const {
  const absl::MutexLock lock(&mutex_);
  return !failure_.ok();
}

void Checkpointer::Allow(int64_t volume) {
  const absl::MutexLock lock(&mutex_);
  allowed_volume_ = volume;
  progressed_.SignalAll();
}

void Checkpointer::Loop() {
  int64_t volume = disk_.log.volume();
  absl::Time idle_from = absl::Now() + disk_.options.tuning.idle_time;
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    const int64_t last_volume = std::exchange(volume, disk_.log.volume());
    if (volume != last_volume) idle_from = absl::Now() + disk_.options.tuning.idle_time;
    const bool is_idle = absl::Now() >= idle_from;
    is_wanted_ = false;
    mutex_.Unlock();
    const absl::StatusOr<bool> worked = Step(is_idle);
    mutex_.Lock();
    if (stopping_) break;
    if (!worked.ok() && failure_.ok())
      Log(LogLevel::kError, "checkpoint failed", {{"error", worked.status().message()}});
    failure_ = worked.status();
    progressed_.SignalAll();
    if (!worked.ok()) {
      wanted_.WaitWithTimeout(&mutex_, kRetryInterval);
    } else if (!*worked && !is_wanted_) {
      // Once an idle folder is tidy, only a record wakes the thread.
      if (is_idle) wake_volume_ = volume;
      if (!is_idle || disk_.log.volume() == volume)
        wanted_.WaitWithDeadline(&mutex_, is_idle ? absl::InfiniteFuture() : idle_from);
    }
  }
}

absl::StatusOr<LogBounds> Checkpointer::Bounds() const {
  const DiskOptions& options = disk_.options;
  ASSIGN_OR_RETURN(const int64_t free, disk_.folder->files().FreeBytes(disk_.folder->path()));
  const absl::MutexLock lock(&disk_.mutex);
  const int64_t wanted =
      std::max({options.tuning.least_log_limit, disk_.inventory.tensor_bytes() / 2,
                2 * options.checkpoint_bytes});
  const int64_t room = (free + disk_.segments.bytes()) / 2;
  return LogBounds{options.checkpoint_bytes,
                   std::max(std::min(wanted, room), options.tuning.least_segment_bytes)};
}

absl::StatusOr<bool> Checkpointer::Step(bool is_idle) {
  RETURN_IF_ERROR(disk_.log.failure());
  ASSIGN_OR_RETURN(const LogBounds bounds, Bounds());
  const int64_t least = std::min(bounds.least, bounds.limit / 4);
  std::vector<Inventory::Candidate> dirty;
  std::vector<Inventory::Candidate> to_compact;
  int64_t volume = 0;
  int64_t tensor_bytes = 0;
  {
    const absl::MutexLock lock(&disk_.mutex);
    dirty = disk_.inventory.DirtyExtents();
    to_compact = disk_.inventory.ExtentsToCompact(least);
    volume = disk_.log.volume();
    tensor_bytes = disk_.inventory.tensor_bytes();
  }
  const CheckpointPlan plan = planner_.Plan(std::move(dirty), volume, bounds, disk_.extent_bytes);
  const int64_t oldest = plan.batch.empty() ? volume : plan.batch.front().dirty_volume;
  // An idle folder should be no more than twice the size of its tensors.
  const bool is_due =
      !plan.batch.empty() && (volume >= plan.due_volume ||
                              (is_idle && volume - oldest > std::max(least, tensor_bytes / 2)));
  // A plan that finds writers far ahead still lets them go on at the pace of the checkpoints.
  Allow(std::max(plan.allowed_volume, std::min(volume, allowed_volume_.load())));
  wake_volume_ = std::min(plan.due_volume, volume + least / kPlansPerLeastLog);

  const int64_t freeable = FreeableBytes();
  const int64_t worth_a_manifest = is_idle && !is_due
                                       ? 1
                                       : std::max({least, kManifestPayback * manifest_bytes_,
                                                   (volume - oldest) / kManifestsPerLog});
  if (freeable >= worth_a_manifest) {
    RETURN_IF_ERROR(FreeByManifest());
    return true;
  }
  if (is_due || !to_compact.empty()) {
    const auto write = [&] {
      // Where the whole batch does not fit, its oldest part may, and so free the start of the log.
      for (std::vector<Inventory::Candidate> batch = is_due ? plan.batch : to_compact;;
           batch.resize(batch.size() / 2)) {
        absl::Status status = WriteBatch(batch, plan.pace);
        if (!absl::IsResourceExhausted(status) || batch.size() == 1) return status;
      }
    };
    const absl::Status status = WithReserveIfFull(disk_.checkpoint_reserve, write);
    // On a full disk, each batch needs the space of the one that it replaces.
    RETURN_IF_ERROR(absl::IsResourceExhausted(status) && freeable > 0 ? Reclaim() : status);
    return true;
  }
  if (is_idle) RemoveSpareFiles();
  HoldReserves().IgnoreError();  // Writers are told if there is no room.
  return false;
}

absl::Status Checkpointer::WriteBatch(std::vector<Inventory::Candidate> batch, double pace) {
  const absl::Time start = absl::Now();
  LogMark mark;

  {
    const absl::MutexLock lock(&disk_.mutex);
    mark = disk_.log.end();
    // A tensor may have grown since the plan was made.
    for (Inventory::Candidate& extent : batch) {
      const DiskTensor* const tensor = disk_.inventory.Find(extent.tensor);
      extent.bytes = tensor == nullptr
                         ? 0
                         : ExtentRange(extent.index, disk_.extent_bytes, tensor->bytes).size();
    }
  }
  RETURN_IF_ERROR(disk_.log.AwaitDurable(mark.position));
  Folder& folder = *disk_.folder;
  int64_t batch_bytes = 0;
  for (const Inventory::Candidate& extent : batch) batch_bytes += extent.bytes;
  ExtentFileWriter file(folder, /*is_large=*/batch_bytes >= disk_.extent_bytes / 2);
  std::vector<ExtentEntry> copies;
  for (Inventory::Candidate& extent : batch) {
    const auto read = [&](int64_t offset, absl::Span<std::byte> bytes) {
      if (stopping_) return absl::CancelledError("the server is stopping");
      if (!source_.ReadDurable(extent.tensor, mark.position, offset, bytes)) {
        std::ranges::fill(bytes, std::byte{0});
        extent.tensor = 0;  // So the copy is not installed.
      }
      Allow(allowed_volume_ + static_cast<int64_t>(static_cast<double>(bytes.size()) / pace));
      return absl::OkStatus();
    };
    const int64_t begin = extent.index * disk_.extent_bytes;
    ASSIGN_OR_RETURN(const ExtentEntry copy, file.Add({begin, begin + extent.bytes}, read));
    copies.push_back(copy);
  }
  RETURN_IF_ERROR(std::move(file).Finish());
  {
    const absl::MutexLock lock(&disk_.mutex);
    disk_.inventory.Install(batch, copies, mark);
  }
  disk_.options.on_checkpoint(absl::Now() - start);
  // A tensor that a rollback is still loading would be chosen again at once.
  if (std::ranges::all_of(batch, [](const auto& extent) { return extent.tensor == 0; }))
    absl::SleepFor(absl::Milliseconds(10));
  return absl::OkStatus();
}

int64_t Checkpointer::FreeableBytes() const {
  const absl::MutexLock lock(&disk_.mutex);
  const Inventory& inventory = disk_.inventory;
  const NeededLog needed = inventory.NeededLogAt(disk_.log.end());
  return inventory.files().garbage().bytes + inventory.UnneededSpillBytes(needed) +
         disk_.segments.UnneededBytes(needed);
}

absl::Status Checkpointer::ReplaceManifest() {
  const absl::MutexLock in_order(&manifest_mutex_);
  Folder& folder = *disk_.folder;
  ManifestEntry first{.salt = disk_.salt, .extent_bytes = disk_.extent_bytes};
  std::vector<Entry> entries;
  Garbage garbage;
  NeededLog needed;
  {
    const absl::MutexLock lock(&disk_.mutex);
    const LogMark end = disk_.log.end();
    first.position = end.position;
    needed = disk_.inventory.NeededLogAt(end);
    first.replay_from = needed.from;
    // The manifest on disk needs these spills until it has been replaced, and they are garbage till
    // then.
    disk_.inventory.DropUnneededSpills(needed);
    entries = disk_.inventory.Entries(needed.from);
    garbage = disk_.inventory.files().TakeGarbage();
  }
  const auto list = [&](EntryVisitor visit) {
    for (const Entry& entry : entries) RETURN_IF_ERROR(visit(entry));
    return source_.ListRequestIds(first.position, visit);
  };
  absl::Status status = [&] {
    RETURN_IF_ERROR(disk_.log.failure());
    RETURN_IF_ERROR(disk_.log.AwaitDurable(first.position));
    RETURN_IF_ERROR(folder.files().SyncFolder(folder.data_path()));
    ASSIGN_OR_RETURN(manifest_bytes_, WriteManifest(folder, first, list));
    return absl::OkStatus();
  }();
  if (!status.ok()) {
    const absl::MutexLock lock(&disk_.mutex);
    disk_.inventory.files().AddGarbage(garbage);
    return status;
  }
  disk_.segments.Retire(needed);
  for (const auto& [file, size] : garbage.files) {
    const bool is_like_extent = size >= disk_.extent_bytes / 2 && size <= 2 * disk_.extent_bytes;
    is_like_extent ? folder.KeepSpare(file, size) : folder.Discard(folder.DataPath(file));
  }
  return absl::OkStatus();
}

void Checkpointer::RemoveSpareFiles() {
  disk_.segments.RemoveRetired();
  disk_.folder->RemoveSpares();
}

absl::Status Checkpointer::WithReserveIfFull(Reserve& reserve,
                                             absl::FunctionRef<absl::Status()> work) {
  if (absl::Status status = work(); !absl::IsResourceExhausted(status)) return status;
  RemoveSpareFiles();
  return reserve.LendTo([&] {
    absl::Status status = work();
    RemoveSpareFiles();
    return status;
  });
}

absl::Status Checkpointer::FreeByManifest() {
  const auto replace = [&] { return ReplaceManifest(); };
  absl::Status status = WithReserveIfFull(disk_.delete_reserve, replace);
  return absl::IsResourceExhausted(status) ? WithReserveIfFull(disk_.snapshot_reserve, replace)
                                           : status;
}

absl::Status Checkpointer::Reclaim() {
  if (FreeableBytes() > 0) RETURN_IF_ERROR(FreeByManifest());
  RemoveSpareFiles();
  return absl::OkStatus();
}

absl::Status Checkpointer::HoldReserves(int64_t added_bytes) {
  disk_.mutex.Lock();
  const int64_t batch = std::min(disk_.inventory.tensor_bytes() + added_bytes, disk_.extent_bytes);
  disk_.mutex.Unlock();
  const int64_t unit = disk_.options.tuning.least_segment_bytes;
  for (Reserve* reserve : {&disk_.snapshot_reserve, &disk_.delete_reserve}) {
    RETURN_IF_ERROR(reserve->Hold((2 + 2 * manifest_bytes_ / unit) * unit));
  }
  return disk_.checkpoint_reserve.Hold((1 + batch / unit) * unit);
}

}  // namespace tensorops::server
