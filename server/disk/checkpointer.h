// Keeps the log short and the folder small, on a thread of its own.
//
// It copies extents from memory into new files while writers go on, so a copy may hold parts of
// later commits as well. Those are durable, and replaying them over the copy gives the same bytes.
// A new manifest then lets go of the old files and of the log that they needed.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/base/caller.h"
#include "server/disk/checkpoint_plan.h"
#include "server/disk/disk_state.h"

namespace tensorops::server {

class Checkpointer {
 public:
  Checkpointer(DiskState& disk, CheckpointSource& source);
  ~Checkpointer();

  // Holds a writer back while checkpoints are behind. It fails if they do.
  absl::Status AwaitRoom(const Caller& caller);

  // Call it after a record has been appended. `frees_space` is for one that drops stored extents.
  void NoteRecord(bool frees_space);

  // Gives back the space that needs no checkpoint to free, for a writer that found the disk full.
  absl::Status Reclaim();

  // Holds back enough space for deletes and checkpoints, once the tensors have `added_bytes` more.
  // Whatever else takes disk space calls this first.
  absl::Status HoldReserves(int64_t added_bytes = 0);

  bool is_failing() const;
  absl::Duration throttled() const { return absl::Nanoseconds(throttled_nanos_.load()); }

 private:
  void Loop();
  // Does the next piece of work, and returns false if there is none.
  absl::StatusOr<bool> Step(bool is_idle);
  absl::StatusOr<LogBounds> Bounds() const;
  absl::Status WriteBatch(std::vector<Inventory::Candidate> batch, double pace);
  int64_t FreeableBytes() const;
  absl::Status ReplaceManifest();
  void RemoveSpareFiles();
  absl::Status WithReserveIfFull(Reserve& reserve, absl::FunctionRef<absl::Status()> work);
  absl::Status FreeByManifest();
  void Allow(int64_t volume);

  DiskState& disk_;
  CheckpointSource& source_;
  std::atomic<int64_t> allowed_volume_;
  std::atomic<int64_t> wake_volume_ = 0;
  std::atomic<int64_t> manifest_bytes_ = 0;
  std::atomic<int64_t> throttled_nanos_ = 0;
  std::atomic<bool> stopping_ = false;

  CheckpointPlanner planner_;  // The thread's own.

  absl::Mutex manifest_mutex_;  // Manifests must reach the disk in the order that they were made.

  mutable absl::Mutex mutex_;
  absl::CondVar wanted_;
  absl::CondVar progressed_;
  bool is_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);  // Of the last step.
  std::thread thread_;
};

}  // namespace tensorops::server
