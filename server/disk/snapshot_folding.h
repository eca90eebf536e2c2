// Folds the log that each snapshot needs into extents of its own, on a thread of its own. After
// that, a snapshot holds no more disk space than its tensors' size.
#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "core/tensor/memory_pool.h"
#include "server/base/caller.h"
#include "server/disk/checkpointer.h"

namespace tensorops::server {

class SnapshotFolding {
 public:
  SnapshotFolding(DiskState& disk, Checkpointer& checkpointer, MemoryPool& pool);
  ~SnapshotFolding();

  // Call it after a snapshot has been added.
  void Wake();

  // Has the snapshot folded at full speed, and waits for that.
  absl::Status Await(const DiskSnapshot& snapshot, const Caller& caller);

 private:
  void Loop();
  std::shared_ptr<DiskSnapshot> TakeNext(Inventory::Snapshots& snapshots);
  absl::Status Fold(DiskSnapshot& snapshot);
  absl::Status GiveWayToWriters();

  DiskState& disk_;
  Checkpointer& checkpointer_;
  MemoryPool& pool_;
  absl::Time working_since_;  // These two are the thread's own.
  int64_t seen_volume_ = 0;

  absl::Mutex mutex_;
  absl::CondVar changed_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_wanted_ ABSL_GUARDED_BY(mutex_) = true;
  std::vector<const DiskSnapshot*> awaited_ ABSL_GUARDED_BY(mutex_);
  // A round tries each unfolded snapshot once. These are the failures of the last that has ended.
  int64_t rounds_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t rounds_ended_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<const DiskSnapshot*, absl::Status> failures_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace tensorops::server
