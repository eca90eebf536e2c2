// Makes commits durable in a data folder. See docs/storage-format.md.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/base/caller.h"
#include "server/disk/checkpointer.h"
#include "server/disk/disk_state.h"
#include "server/disk/record.h"
#include "server/disk/snapshot_folding.h"

namespace tensorops::server {

// Thread-safe.
class Disk {
 public:
  // `recovered` is what the folder holds, and has been settled.
  Disk(std::unique_ptr<Folder> folder, const DiskOptions& options, Recovered recovered);

  // Call it before any write. `source` must outlive the disk.
  void StartThreads(CheckpointSource& source, MemoryPool& pool) {
    folding_.emplace(state_, checkpointer_.emplace(state_, source), pool);
  }

  // The first of `count` numbers that this folder has never given, even before a restart.
  absl::StatusOr<Version> NewVersions(int64_t count, const Caller& caller);

  // Call it before a durable write, holding no lock. It slows writers that outrun the checkpoints,
  // and readies log space so that Append seldom has to.
  absl::Status AwaitRoom(const Caller& caller);

  // Appends the record that `build` makes, and calls `on_logged` with its end, in the log's order.
  // If the disk is full, it frees what it can and calls `build` again. After a failure, nothing has
  // been appended. A record that only deletes may use the space that is held back.
  absl::Status Append(absl::FunctionRef<absl::Status(Record&)> build, const Caller& caller,
                      absl::FunctionRef<void(Position)> on_logged);

  // After a failure, the records past durable() may or may not be on disk, and no more will be.
  absl::Status AwaitDurable(Position position) { return state_.log.AwaitDurable(position); }
  Position durable() const { return state_.log.durable(); }
  absl::Status failure() const { return state_.log.failure(); }

  // Keeps the tensors under a prefix as they are now, for as long as the result lives. It writes
  // nothing, and nothing changes it.
  absl::StatusOr<std::shared_ptr<const DiskSnapshot>> Lease(const Name& prefix);

  // Gives a snapshot once it is folded, or null if there is none of that name. The caller must keep
  // it from being deleted.
  absl::StatusOr<std::shared_ptr<const DiskSnapshot>> FindFolded(const std::string& name,
                                                                 const Caller& caller);

  // As of the log's end, which may not be durable yet.
  std::vector<SnapshotListing> ListSnapshots();

  // The heap that the records of a snapshot of this prefix would take: 0 if it has no tensor.
  int64_t SnapshotHeapBytes(const Name& prefix);

  // Writes extents that no record refers to yet, as WritePacked does.
  absl::StatusOr<std::vector<ExtentEntry>> Stage(absl::Span<const Bytes> parts);

  DiskState& state() { return state_; }
  Position end();

  void AddUsage(Usage& usage);

 private:
  absl::Status TryAppend(Record& record, absl::FunctionRef<void(Position)> on_logged);
  // If the disk is full, it takes the space of `reserve`, unless that is null.
  absl::Status MakeRoom(int64_t bytes, Reserve* reserve) ABSL_EXCLUSIVE_LOCKS_REQUIRED(room_mutex_);

  DiskState state_;
  std::atomic<Version> next_version_;
  std::atomic<Version> version_ceiling_ = 0;
  std::atomic<bool> is_making_room_ = false;
  absl::Mutex room_mutex_;
  std::optional<Checkpointer> checkpointer_;
  std::optional<SnapshotFolding> folding_;
};

}  // namespace tensorops::server
