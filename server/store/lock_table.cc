#include "server/store/lock_table.h"

#include <algorithm>
#include <utility>

namespace tensorops::server {

absl::Status LockTable::Locks::Acquire(const Caller& caller) {
  if (shared_.empty() && exclusive_.empty()) return absl::OkStatus();
  const absl::MutexLock lock(&table_.mutex_);
  has_joined_ = true;
  queues_ahead_ = 0;
  if (table_.MayOvertake(*this)) {
    for (const Name& name : shared_) {
      Queue& queue = table_.queues_[name];
      queue.insert(queue.begin(), {this, /*exclusive=*/false, /*granted=*/true});
    }
    return absl::OkStatus();
  }
  table_.Join(*this, shared_, /*exclusive=*/false);
  table_.Join(*this, exclusive_, /*exclusive=*/true);
  absl::Status status;
  ++table_.waiting_;
  while (queues_ahead_ > 0 && status.ok()) status = caller.Wait(granted_, table_.mutex_);
  --table_.waiting_;
  if (queues_ahead_ == 0) return absl::OkStatus();
  table_.Leave(*this);
  has_joined_ = false;
  return status;
}

void LockTable::Locks::Release() {
  if (!std::exchange(has_joined_, false)) return;
  const absl::MutexLock lock(&table_.mutex_);
  table_.Leave(*this);
}

int64_t LockTable::waiting() const {
  const absl::MutexLock lock(&mutex_);
  return waiting_;
}

bool LockTable::AdmitsShared(const Queue& queue) {
  return queue.empty() || (!queue.back().exclusive && queue.back().granted);
}

// A request that overtakes gets all its locks at once, so it can be part of no deadlock.
bool LockTable::MayOvertake(const Locks& locks) const {
  if (waiting_ == 0 || locks.length_ != Length::kLookup || !locks.exclusive_.empty()) return false;
  const auto is_scanning = [](const Place& place) {
    return !place.exclusive && place.locks->queues_ahead_ == 0 &&
           place.locks->length_ == Length::kScan;
  };
  for (const Name& name : locks.shared_) {
    const auto found = queues_.find(name);
    if (found == queues_.end() || AdmitsShared(found->second)) continue;
    if (std::ranges::none_of(found->second, is_scanning)) return false;
  }
  return true;
}

void LockTable::Join(Locks& locks, absl::Span<const Name> names, bool exclusive) {
  for (const Name& name : names) {
    Queue& queue = queues_[name];
    const bool granted = exclusive ? queue.empty() : AdmitsShared(queue);
    queue.push_back({&locks, exclusive, granted});
    if (!granted) ++locks.queues_ahead_;
  }
}

void LockTable::Leave(const Locks& locks) {
  for (const absl::Span<const Name> names : {locks.shared_, locks.exclusive_}) {
    for (const Name& name : names) {
      const auto found = queues_.find(name);
      Queue& queue = found->second;
      queue.erase(std::ranges::find(queue, &locks, &Place::locks));
      if (queue.empty()) {
        queues_.erase(found);
      } else {
        Grant(queue);
      }
    }
  }
}

// Grants the first place, and the shared places that follow a shared one.
void LockTable::Grant(Queue& queue) {
  for (Place& place : queue) {
    if (place.exclusive && &place != &queue.front()) return;
    if (!std::exchange(place.granted, true) && --place.locks->queues_ahead_ == 0) {
      place.locks->granted_.Signal();
    }
    if (place.exclusive) return;
  }
}

}  // namespace tensorops::server
