#include "server/store/request_ids.h"

#include <limits>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr int64_t kAllowanceBytes = 8 << 20;
constexpr int64_t kReservationBytes = 1 << 20;

// More than are added meanwhile, and few enough that no request pauses for it.
constexpr int64_t kDroppedAtOnce = 16;

}  // namespace

absl::StatusOr<bool> RequestIds::WasApplied(Hash128 key, const Caller& caller) {
  ASSIGN_OR_RETURN(const std::optional<RequestRow> original, Claim(key, caller));
  if (!original) Release(key);
  return original.has_value();
}

absl::StatusOr<std::optional<RequestRow>> RequestIds::Claim(Hash128 key, const Caller& caller) {
  const absl::MutexLock lock(&mutex_);
  DropExpired(kDroppedAtOnce);
  for (;;) {
    if (const auto found = applied_.find(key); found != applied_.end()) {
      const Applied& applied = found->second;
      return RequestRow{key, applied.fingerprint, absl::InfinitePast(), applied.versions};
    }
    if (claimed_.insert(key).second) return std::nullopt;
    RETURN_IF_ERROR(caller.Wait(released_, mutex_));
  }
}

void RequestIds::Release(Hash128 key) {
  const absl::MutexLock lock(&mutex_);
  claimed_.erase(key);
  released_.SignalAll();
}

absl::Status RequestIds::MakeRoom() {
  const absl::MutexLock lock(&mutex_);
  while (Room() < 0) {
    absl::StatusOr<Reservation> more = pool_.Reserve(kReservationBytes);
    if (!more.ok()) return WithContext("remembering request ids", more.status());
    reserved_.push_back(*std::move(more));
  }
  return absl::OkStatus();
}

void RequestIds::Record(const RequestRow& row) {
  const absl::Time expiry = row.time + lifetime_;
  if (expiry < absl::Now()) return;
  const absl::MutexLock lock(&mutex_);
  const auto [entry, added] = applied_.emplace(row.key, Applied{row.fingerprint, row.versions});
  if (!added) return;
  expiries_.push_back({row.key, expiry});
  bytes_ += BytesFor(entry->second);
}

void RequestIds::Expire() {
  const absl::MutexLock lock(&mutex_);
  DropExpired(std::numeric_limits<int64_t>::max());
}

// A tree's nodes are at least half full.
int64_t RequestIds::BytesFor(const Applied& applied) {
  return static_cast<int64_t>(3 * (sizeof(Hash128) + sizeof(Applied)) / 2 + sizeof(Expiry) +
                              applied.versions.size() * sizeof(Version));
}

int64_t RequestIds::Room() const {
  return kAllowanceBytes + std::ssize(reserved_) * kReservationBytes - bytes_;
}

void RequestIds::DropExpired(int64_t most) {
  const absl::Time now = absl::Now();
  for (; most > 0 && !expiries_.empty() && expiries_.front().time < now; --most) {
    const auto expired = applied_.find(expiries_.front().key);
    bytes_ -= BytesFor(expired->second);
    applied_.erase(expired);
    expiries_.pop_front();
  }
  while (!reserved_.empty() && Room() > 2 * kReservationBytes) reserved_.pop_back();
}

}  // namespace tensorops::server
