// The writes that have been applied, by request id, and those that are under way.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/tensor/memory_pool.h"
#include "server/base/caller.h"
#include "server/disk/tables.h"

namespace tensorops::server {

class RequestIds {
 public:
  // An id is never forgotten early. Past a first allowance, ids count against `pool`.
  RequestIds(absl::Duration lifetime, MemoryPool& pool) : lifetime_(lifetime), pool_(pool) {}

  static Hash128 KeyOf(absl::string_view request_id) { return WideHash(AsBytes(request_id)); }

  // Waits for a request with this id that is under way.
  absl::StatusOr<bool> WasApplied(Hash128 key, const Caller& caller);

  // The record of the request that was applied with this id, after waiting for one that is under
  // way. If there is none, the id is the caller's until it calls Release.
  absl::StatusOr<std::optional<RequestRow>> Claim(Hash128 key, const Caller& caller);
  void Release(Hash128 key);

  // RESOURCE_EXHAUSTED if there is no memory for more records.
  absl::Status MakeRoom();

  void Record(const RequestRow& row);

  // Drops the records that are past their lifetime.
  void Expire();

 private:
  struct Applied {
    uint64_t fingerprint = 0;
    decltype(RequestRow::versions) versions;
  };
  struct Expiry {
    Hash128 key;
    absl::Time time;
  };

  static int64_t BytesFor(const Applied& applied);
  int64_t Room() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void DropExpired(int64_t most) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const absl::Duration lifetime_;
  MemoryPool& pool_;
  absl::Mutex mutex_;
  absl::CondVar released_;
  absl::flat_hash_set<Hash128> claimed_ ABSL_GUARDED_BY(mutex_);
  // A tree grows without the pause, or the doubled memory, of a rehash.
  absl::btree_map<Hash128, Applied> applied_ ABSL_GUARDED_BY(mutex_);
  std::deque<Expiry> expiries_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Reservation> reserved_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorops::server
