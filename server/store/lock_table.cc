#include "server/store/lock_table.h"

#include <algorithm>

namespace tensorops::server {
namespace {

bool Covers(const StoredNames& held, const StoredNames& needed) {
  const auto can_read = [&](const Name& name) {
    return std::ranges::binary_search(held.read_only, name) ||
           std::ranges::binary_search(held.written, name);
  };
  return std::ranges::includes(held.written, needed.written) &&
         std::ranges::all_of(needed.read_only, can_read);
}

}  // namespace

absl::StatusOr<bool> LockTable::Acquire(Ticket& ticket, const Caller& caller) {
  using State = Ticket::State;
  const absl::MutexLock lock(&mutex_);
  ticket.queues_ahead_ = 0;
  Join(ticket, ticket.names_.read_only, /*exclusive=*/false);
  Join(ticket, ticket.names_.written, /*exclusive=*/true);
  ticket.state_ = ticket.queues_ahead_ == 0 ? State::kHolding : State::kWaiting;
  absl::Status status;
  ++waiting_;
  while (ticket.state_ == State::kWaiting && status.ok()) {
    status = caller.Wait(ticket.changed_, mutex_);
  }
  while (ticket.state_ == State::kAdopted) ticket.changed_.Wait(&mutex_);
  --waiting_;
  if (ticket.state_ != State::kWaiting) return ticket.state_ == State::kHolding;
  Leave(ticket);
  return status;
}

LockTable::Ticket* LockTable::Adopt(Ticket& holder) {
  const absl::MutexLock lock(&mutex_);
  for (const Name& name : holder.names_.written) {
    for (const Place& place : queues_.at(name)) {
      Ticket* const waiter = place.ticket;
      if (waiter == &holder || !place.exclusive || !Covers(holder.names_, waiter->names_)) continue;
      waiter->state_ = Ticket::State::kAdopted;
      holder.adopted_.push_back(waiter);
      Leave(*waiter);
      return waiter;
    }
  }
  return nullptr;
}

void LockTable::Release(Ticket& holder) {
  const absl::MutexLock lock(&mutex_);
  Leave(holder);  // First, since others wait on whoever is next.
  for (Ticket* adopted : holder.adopted_) {
    adopted->state_ = Ticket::State::kDone;
    adopted->changed_.Signal();
  }
  holder.adopted_.clear();
}

int64_t LockTable::waiting() const {
  const absl::MutexLock lock(&mutex_);
  return waiting_;
}

void LockTable::Join(Ticket& ticket, const Names& names, bool exclusive) {
  for (const Name& name : names) {
    Queue& queue = queues_[name];
    const bool granted =
        queue.empty() || (!exclusive && !queue.back().exclusive && queue.back().granted);
    queue.push_back({&ticket, exclusive, granted});
    if (!granted) ++ticket.queues_ahead_;
  }
}

void LockTable::Leave(const Ticket& ticket) {
  for (const Names* names : {&ticket.names_.read_only, &ticket.names_.written}) {
    for (const Name& name : *names) {
      const auto found = queues_.find(name);
      Queue& queue = found->second;
      queue.erase(std::ranges::find(queue, &ticket, &Place::ticket));
      if (queue.empty()) {
        queues_.erase(found);
      } else {
        Grant(queue);
      }
    }
  }
}

// Grants the first place, and the readers that follow a reader.
void LockTable::Grant(Queue& queue) {
  for (Place& place : queue) {
    if (place.exclusive && &place != &queue.front()) return;
    if (!std::exchange(place.granted, true) && --place.ticket->queues_ahead_ == 0) {
      place.ticket->state_ = Ticket::State::kHolding;
      place.ticket->changed_.Signal();
    }
    if (place.exclusive) return;
  }
}

}  // namespace tensorops::server
