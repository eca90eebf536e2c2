#include "server/store/chosen_ids.h"

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"

namespace tensorops::server {
namespace {

constexpr int kExpiredAtOnce = 16;
constexpr int kListedAtOnce = 4096;

}  // namespace

const AppliedWrite* ChosenIds::Find(Hash128 key) const {
  const auto found = writes_.find(key);
  return found == writes_.end() ? nullptr : &found->second;
}

bool ChosenIds::IsExpired(const AppliedWrite& write, absl::Time now) const {
  return absl::FromUnixMicros(write.micros) + lifetime_ < now;
}

void ChosenIds::Add(const RequestEntry& entry, Position position) {
  const AppliedWrite write{entry.fingerprint, entry.micros, entry.versions, position};
  if (IsExpired(write, absl::Now()) || !writes_.try_emplace(entry.key, write).second) return;
  by_age_.emplace_back(entry.micros, entry.key);
  std::ranges::push_heap(by_age_, std::greater());
  bytes_ += write.HeapBytes();
}

void ChosenIds::Expire(absl::Time now) {
  for (int count = 0; (count < kExpiredAtOnce || is_full()) && !by_age_.empty(); ++count) {
    const auto oldest = writes_.find(by_age_.front().second);
    if (!IsExpired(oldest->second, now)) return;
    bytes_ -= oldest->second.HeapBytes();
    writes_.erase(oldest);
    std::ranges::pop_heap(by_age_, std::greater());
    by_age_.pop_back();
  }
}

bool ChosenIds::List(Position end, Hash128& next, std::vector<Entry>& entries) const {
  const absl::Time now = absl::Now();
  auto at = writes_.lower_bound(next);
  for (int count = 0; at != writes_.end() && count < kListedAtOnce; ++at, ++count) {
    const auto& [key, write] = *at;
    if (write.IsLoggedBefore(end) && !IsExpired(write, now)) {
      entries.emplace_back(RequestEntry{key, write.fingerprint, write.micros, write.versions});
    }
  }
  if (at != writes_.end()) next = at->first;
  return at != writes_.end();
}

}  // namespace tensorops::server
