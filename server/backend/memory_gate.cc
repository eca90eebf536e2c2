#include "server/backend/memory_gate.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// Each waiter holds a thread and its first message, which the pool does not see.
constexpr int64_t kMostWaiting = 32;
int64_t MostHeldBytes(int64_t limit) { return limit / 32 + (16 << 20); }

}  // namespace

absl::StatusOr<Reservation> MemoryGate::Reserve(int64_t size, const Caller& caller) {
  absl::StatusOr<Reservation> reservation = pool_.Reserve(size);
  if (!IsRetryLater(reservation.status())) return reservation;
  if (const int64_t stored = holders_.stored_bytes(); size > pool_.limit() - stored) {
    return OutOfMemory("needs ", size, " bytes of memory, but stored tensors take ", stored,
                       " of the limit of ", pool_.limit());
  }
  const absl::Cleanup leave = [&] {
    --waiting_;
    held_bytes_ -= caller.held_bytes;
  };
  const bool too_many = ++waiting_ > kMostWaiting;
  const bool too_large = (held_bytes_ += caller.held_bytes) > MostHeldBytes(pool_.limit());
  const absl::Time give_up = too_many || too_large ? absl::InfinitePast() : absl::Now() + max_wait_;
  caller.will_block();
  do {
    RETURN_IF_ERROR(caller.Check());
    const absl::Time next_check = std::min(caller.deadline, absl::Now() + Caller::kPollInterval);
    reservation = pool_.Reserve(size, std::min(give_up, next_check));
    while (!reservation.ok() && holders_.shed(size)) reservation = pool_.Reserve(size);
  } while (!reservation.ok() && absl::Now() < give_up);
  return reservation;
}

}  // namespace tensorops::server
