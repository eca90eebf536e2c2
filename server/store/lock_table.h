// Shared and exclusive locks on names, present or absent.
//
// A request joins the queues of all its names at once. Queues are served in order, so requests can
// neither deadlock nor starve. The one exception lets a lookup pass writers that are waiting for a
// scan anyway, and it ends with that scan.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "core/ops/signature.h"
#include "server/base/caller.h"

namespace tensorops::server {

class LockTable {
 public:
  // How long a request with only shared locks will hold them.
  enum class Length : uint8_t { kLookup, kScan };

  // One request's locks, which it holds from Acquire until Release or its end.
  class Locks {
   public:
    // No name is in both lists, which must outlive this.
    Locks(LockTable& table, absl::Span<const Name> shared, absl::Span<const Name> exclusive,
          Length length = Length::kScan)
        : table_(table), shared_(shared), exclusive_(exclusive), length_(length) {}
    Locks(const Locks&) = delete;
    Locks& operator=(const Locks&) = delete;
    ~Locks() { Release(); }

    // It fails only if the caller gives up.
    absl::Status Acquire(const Caller& caller);
    // For work that must be done whatever the caller wants.
    void AcquireRegardless(const Caller& caller) {
      Acquire({.will_block = caller.will_block}).IgnoreError();
    }
    void Release();

   private:
    friend class LockTable;

    LockTable& table_;
    const absl::Span<const Name> shared_;
    const absl::Span<const Name> exclusive_;
    const Length length_;
    bool has_joined_ = false;
    int queues_ahead_ = 0;  // Those in which it is not yet its turn. The table's mutex guards it.
    absl::CondVar granted_;
  };

  int64_t waiting() const;

 private:
  struct Place {
    Locks* locks = nullptr;
    bool exclusive = false;
    bool granted = false;
  };
  using Queue = absl::InlinedVector<Place, 2>;

  bool MayOvertake(const Locks& locks) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Join(Locks& locks, absl::Span<const Name> names, bool exclusive)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Leave(const Locks& locks) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static bool AdmitsShared(const Queue& queue);
  static void Grant(Queue& queue);

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<Name, Queue> queues_ ABSL_GUARDED_BY(mutex_);
  int64_t waiting_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
