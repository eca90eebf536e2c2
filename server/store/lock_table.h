// Readers' and writers' locks on names, present or absent.
//
// A request joins the queues of all its names at once. Queues are served in order, so requests
// can neither deadlock nor starve.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/program/program.h"
#include "server/base/caller.h"

namespace tensorops::server {

class LockTable {
 public:
  // One request's place in the queues. A subclass holds the work to be done.
  class Ticket {
   public:
    explicit Ticket(const StoredNames& names) : names_(names) {}

   private:
    friend class LockTable;
    enum class State : uint8_t { kWaiting, kHolding, kAdopted, kDone };

    const StoredNames& names_;
    State state_ = State::kWaiting;
    int queues_ahead_ = 0;  // Those in which it is not yet its turn.
    absl::InlinedVector<Ticket*, 4> adopted_;
    absl::CondVar changed_;
  };

  // True once the ticket holds its locks. False if a holder adopted it, and has done its work.
  absl::StatusOr<bool> Acquire(Ticket& ticket, const Caller& caller);

  // A waiting writer that needs no lock besides the holder's, or null. The holder must do its work,
  // which lets writers of one tensor share a sync. It goes on waiting until the holder's Release.
  Ticket* Adopt(Ticket& holder);

  void Release(Ticket& holder);

  int64_t waiting() const;

 private:
  struct Place {
    Ticket* ticket = nullptr;
    bool exclusive = false;
    bool granted = false;
  };
  using Queue = absl::InlinedVector<Place, 2>;

  void Join(Ticket& ticket, const Names& names, bool exclusive)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Leave(const Ticket& ticket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static void Grant(Queue& queue);

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<Name, Queue> queues_ ABSL_GUARDED_BY(mutex_);
  int64_t waiting_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
