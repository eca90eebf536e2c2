// What the store's reads and writes share.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/parallel/thread_pool.h"
#include "server/backend/backend.h"
#include "server/disk/disk.h"
#include "server/store/catalog.h"
#include "server/store/downloads.h"
#include "server/store/lock_table.h"
#include "server/store/prefaulter.h"
#include "server/store/request_ids.h"

namespace tensorops::server {

struct StoreTuning {
  // A whole update of a tensor of this size runs in bands, and not under the tensor's memory lock.
  int64_t least_banded_bytes = 8 << 20;
  int64_t band_bytes = 64 << 10;
};

struct StoreContext {
  MemoryPool& pool;
  ThreadPool& threads;
  const StoreTuning tuning;
  RequestIds ids;
  Downloads downloads{pool};
  Catalog catalog;
  // Orders the requests that write. Each holds these until its record is in the log.
  LockTable writer_locks;
  // Guards tensors' bytes: shared for a read, and exclusive while a write changes them in place.
  LockTable memory_locks;
  Prefaulter prefaulter;
  // Shared while a snapshot is used, and exclusive while it is made or deleted.
  LockTable snapshot_locks;
  absl::Mutex snapshot_memory_mutex;
  absl::flat_hash_map<std::string, Reservation> snapshot_memory
      ABSL_GUARDED_BY(snapshot_memory_mutex);
  // Snapshots are checked one at a time, since that takes buffers outside the memory limit.
  absl::Mutex check_mutex;
  std::atomic<int> exports = 0;
  std::atomic<int> imports = 0;
  std::unique_ptr<Disk> disk;
};

// Counts an export or an import for as long as the result lives. Only a few may be under way, since
// their buffers lie outside the memory limit.
absl::StatusOr<std::shared_ptr<void>> BeginTransfer(std::atomic<int>& under_way,
                                                    absl::string_view what);

// Returns the names to lock, using `widened` if they are more than `names`. A version that is only
// checked must not change during the request either.
const StoredNames& NamesToLock(const StoredNames& names, const Versions& if_versions,
                               StoredNames& widened);

const StoredNames& NamesToLock(StoredNames&& names, const Versions& if_versions,
                               StoredNames& widened) = delete;

absl::Status NoSuchTensor(const Name& name);

// One try at running a request.
struct Attempt {
  // The inputs, which are moved out of the request if it is not to run again.
  std::vector<NamedTensor> TakeInputs(bool may_run_again) const;

  Context ContextWith(ThreadPool& threads) const {
    return {.allocator = &allocator, .threads = &threads, .interrupt = [this] {
              return caller.Check();
            }};
  }

  Request& request;
  const StoredNames& names;  // The request's, and as read-only those whose versions it checks.
  const Caller& caller;
  Allocator& allocator;
  bool consumes_inputs = false;  // Then it is the last attempt.
};

using Lookup = absl::FunctionRef<const StoredTensor&(const Name&)>;

// FAILED_PRECONDITION unless every tensor is at its version.
absl::Status CheckVersions(const Versions& if_versions, Lookup find);

// Makes a reply of a run's outputs, in which those that lie in stored tensors are safe from later
// writes. The caller holds the tensors' locks.
absl::StatusOr<Reply> ReplyWith(std::vector<Output> outputs, StoreContext& store,
                                Allocator& allocator);

}  // namespace tensorops::server
