// An open data folder, as writers and checkpoints share it.
#pragma once

#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "server/disk/folder.h"
#include "server/disk/inventory.h"
#include "server/disk/log_segments.h"
#include "server/disk/log_writer.h"
#include "server/disk/options.h"
#include "server/disk/recovery.h"
#include "server/disk/reserve.h"

namespace tensorops::server {

// What checkpoints need of the tensors in memory. Its methods are called with no lock held.
class CheckpointSource {
 public:
  virtual ~CheckpointSource() = default;

  // Copies a tensor's bytes from `offset` on, as they are with every commit up to `durable` and
  // none that is not yet durable. Past its end they are zeros. False if memory does not have that
  // tensor: no longer, or not yet.
  virtual bool ReadDurable(TensorId tensor, Position durable, int64_t offset,
                           absl::Span<std::byte> bytes) = 0;

  // Visits the entries that stand for the request ids in the records before `position`.
  virtual absl::Status ListRequestIds(Position position, EntryVisitor visit) = 0;
};

struct DiskState {
  DiskState(std::unique_ptr<Folder> opened, DiskOptions given, Recovered recovered)
      : folder(std::move(opened)),
        options(std::move(given)),
        salt(recovered.manifest.salt),
        extent_bytes(recovered.manifest.extent_bytes),
        segments(*folder, options.tuning, recovered.tail.used, recovered.tail.last_number),
        log(*folder, segments, options, salt, recovered.tail.end),
        inventory(std::move(recovered.inventory)) {}

  const std::unique_ptr<Folder> folder;
  const DiskOptions options;
  const uint64_t salt;
  const int64_t extent_bytes;
  // For a delete's record and the manifest that frees its space, and for one batch of a checkpoint.
  Reserve delete_reserve{folder->files(), folder->path() / "reserve"};
  Reserve checkpoint_reserve{folder->files(), folder->path() / "reserve-for-checkpoints"};
  // Deletes and checkpoints free nothing that a snapshot keeps, so deleting that needs its own.
  Reserve snapshot_reserve{folder->files(), folder->path() / "reserve-for-snapshots"};
  LogSegments segments;
  LogWriter log;

  // Held while a record is appended, so that the inventory is always as of the log's end.
  absl::Mutex mutex;
  Inventory inventory ABSL_GUARDED_BY(mutex);
};

}  // namespace tensorops::server
