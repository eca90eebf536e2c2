#include "server/rpc/event_loop.h"

#include <system_error>
#include <utility>

#include "server/base/log.h"

namespace tensorops::server {
namespace {

// A handler that spans a whole tick loses the lead.
constexpr absl::Duration kTick = absl::Milliseconds(1);

// After this many ticks with no event, the watcher sleeps until there is one.
constexpr int kQuietTicks = 20;

constexpr absl::Duration kSpareLifetime = absl::Seconds(30);
constexpr int kMostEventsBeforeDeferred = 64;

// Set while this thread is in a handler that it began as a leader.
thread_local EventLoop* current_loop = nullptr;
thread_local uint64_t current_turn = 0;

// The loop that this thread belongs to, and whether the thread has still to handle its AwaitQueue.
thread_local EventLoop* own_loop = nullptr;
thread_local bool owes_await = false;

}  // namespace

EventLoop::EventLoop(grpc::CompletionQueue& queue) : queue_(queue), watcher_([this] { Watch(); }) {
  const absl::MutexLock lock(&mutex_);
  AppointLeader();
}

EventLoop::~EventLoop() {
  queue_.Shutdown();
  watcher_.join();
  std::thread last;
  {
    const absl::MutexLock lock(&mutex_);
    mutex_.Await(absl::Condition(+[](Threads* threads) { return threads->empty(); }, &threads_));
    last = std::move(last_ended_);
  }
  last.join();
}

void EventLoop::WillBlock() {
  if (EventLoop* const loop = std::exchange(current_loop, nullptr)) loop->Depose(current_turn);
}

bool EventLoop::Defer(Event& event) {
  EventLoop* const loop = current_loop;
  if (loop == nullptr) return false;
  // The flag goes up before the turn is read, so a later leader is sure to see it.
  const absl::MutexLock lock(&loop->deferred_mutex_);
  loop->any_deferred_ = true;
  if (loop->turn_ != current_turn) return false;
  loop->deferred_.push_back(&event);
  return true;
}

void EventLoop::AwaitLater(Event& event) {
  // Deferring lets the requests that have already arrived join the sync.
  if (own_loop->await_queue_.Add(event) && !Defer(own_loop->await_queue_)) owes_await = true;
}

bool EventLoop::AwaitQueue::Add(Event& event) {
  const absl::MutexLock lock(&mutex_);
  events_.push_back(&event);
  return !std::exchange(has_thread_, true);
}

void EventLoop::AwaitQueue::Handle(bool /*ok*/) {
  WillBlock();
  for (std::vector<Event*> batch;; batch.clear()) {
    {
      const absl::MutexLock lock(&mutex_);
      batch.swap(events_);
      has_thread_ = !batch.empty();
      if (!has_thread_) return;
    }
    for (Event* const event : batch) event->Handle(true);
  }
}

void EventLoop::Work(Threads::iterator self) {
  own_loop = this;
  std::thread previous;
  {
    const absl::MutexLock lock(&mutex_);
    while (AwaitLead()) {
      mutex_.Unlock();
      Lead();
      mutex_.Lock();
    }
    previous = std::exchange(last_ended_, std::move(*self));
    threads_.erase(self);
  }
  if (previous.joinable()) previous.join();
}

bool EventLoop::AwaitLead() {
  ++spares_;
  bool expired = false;
  while (!leader_wanted_ && !stopped_ && !expired) {
    expired = spare_wanted_.WaitWithTimeout(&mutex_, kSpareLifetime);
  }
  --spares_;
  return std::exchange(leader_wanted_, false);
}

void EventLoop::Lead() {
  Event* event = nullptr;
  for (bool ok = false; NextEvent(event, ok);) {
    uint64_t turn = ++turn_;
    if (watcher_asleep_) {
      const absl::MutexLock lock(&mutex_);
      watcher_asleep_ = false;
      watcher_wanted_.Signal();
    }
    current_loop = this;
    current_turn = turn;
    event->Handle(ok);
    if (std::exchange(owes_await, false)) await_queue_.Handle(true);
    current_loop = nullptr;
    if (!turn_.compare_exchange_strong(turn, turn + 1)) return;
  }
  const absl::MutexLock lock(&mutex_);
  stopped_ = true;
  spare_wanted_.SignalAll();
  watcher_wanted_.Signal();
}

bool EventLoop::NextEvent(Event*& event, bool& ok) {
  void* tag = nullptr;
  while (any_deferred_) {
    if (events_since_deferred_ < kMostEventsBeforeDeferred &&
        poller_.Poll(&tag, &ok) == grpc::CompletionQueue::GOT_EVENT) {
      ++events_since_deferred_;
      event = static_cast<Event*>(tag);
      return true;
    }
    const absl::MutexLock lock(&deferred_mutex_);
    any_deferred_ = deferred_.size() > 1;
    events_since_deferred_ = any_deferred_ ? kMostEventsBeforeDeferred : 0;
    if (deferred_.empty()) break;
    event = deferred_.front();
    deferred_.erase(deferred_.begin());
    ok = true;
    return true;
  }
  if (poller_.Next(&tag, &ok) != grpc::CompletionQueue::GOT_EVENT) return false;
  event = static_cast<Event*>(tag);
  return true;
}

void EventLoop::Depose(uint64_t turn) {
  if (!turn_.compare_exchange_strong(turn, turn + 1)) return;
  const absl::MutexLock lock(&mutex_);
  AppointLeader();
}

void EventLoop::AppointLeader() {
  leader_wanted_ = true;
  if (spares_ > 0) return spare_wanted_.Signal();
  const auto self = threads_.emplace(threads_.end());
  try {
    *self = std::thread([this, self] { Work(self); });
  } catch (const std::system_error& error) {
    // The next handler to return takes the lead.
    threads_.erase(self);
    Log(LogLevel::kWarning, "cannot start a thread", {{"error", error.what()}});
  }
}

void EventLoop::Watch() {
  uint64_t seen = 0;
  int quiet_ticks = 0;
  const absl::MutexLock lock(&mutex_);
  while (!stopped_) {
    const uint64_t turn = turn_;
    quiet_ticks = turn == seen ? quiet_ticks + 1 : 0;
    seen = turn;
    if (quiet_ticks > 0 && turn % 2 == 1) {
      mutex_.Unlock();
      Depose(turn);
      mutex_.Lock();
    } else if (quiet_ticks < kQuietTicks) {
      watcher_wanted_.WaitWithTimeout(&mutex_, kTick);
    } else {
      // Either the leader sees the flag, or this sees its new turn.
      watcher_asleep_ = true;
      if (turn_ == turn) watcher_wanted_.Wait(&mutex_);
    }
  }
}

}  // namespace tensorops::server
