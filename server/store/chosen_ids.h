// The request ids that callers chose. Each is kept for its whole lifetime, and never dropped early.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/time/time.h"
#include "server/store/applied_write.h"

namespace tensorops::server {

// Not thread-safe.
class ChosenIds {
 public:
  ChosenIds(absl::Duration lifetime, int64_t budget) : lifetime_(lifetime), budget_(budget) {}

  const AppliedWrite* Find(Hash128 key) const;
  bool is_full() const { return bytes_ >= budget_; }
  int64_t bytes() const { return bytes_; }

  void Add(const RequestEntry& entry, Position position);

  // Drops a few of the ids that are past their lifetime: more than are added meanwhile, and too few
  // for any request to pause.
  void Expire(absl::Time now);

  // Lists some of the logged ids from `next` on, and advances it. False when there are no more.
  bool List(Position end, Hash128& next, std::vector<Entry>& entries) const;

 private:
  bool IsExpired(const AppliedWrite& write, absl::Time now) const;

  const absl::Duration lifetime_;
  const int64_t budget_;
  // A tree grows without the pause, or the doubled memory, of a rehash.
  absl::btree_map<Hash128, AppliedWrite> writes_;
  // A heap of times and keys, with the oldest first. A manifest gives its ids in any order.
  std::deque<std::pair<int64_t, Hash128>> by_age_;
  int64_t bytes_ = 0;
};

}  // namespace tensorops::server
