// Runs a completion queue's events, each on the thread that read it from the network.
//
// One thread at a time, the leader, polls the queue and handles what comes, so a small request
// never changes threads. When a handler is about to block, or has run for a millisecond, another
// thread becomes the leader, and the old one turns spare once its handler returns.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "proto/transport/poller.h"

namespace tensorops::server {

class EventLoop {
 public:
  // Every tag in the queue is one of these.
  class Event {
   public:
    virtual void Handle(bool ok) = 0;

   protected:
    ~Event() = default;
  };

  explicit EventLoop(grpc::CompletionQueue& queue);

  // Shuts the queue down, and handles what is left in it.
  ~EventLoop();

  // Gives up the lead, if this thread has it.
  static void WillBlock();

  // Handles `event` once the queue has nothing ready, or after a few more events. False, with
  // nothing done, if this thread is not a leader.
  static bool Defer(Event& event);

  // Handles `event`, which waits for the disk, after the present handler and not as the leader. One
  // thread handles all such events in turn, so they share a sync with no thread each.
  static void AwaitLater(Event& event);

 private:
  using Threads = std::list<std::thread>;

  // The events of AwaitLater. Handling it handles them, until there are no more.
  class AwaitQueue final : public Event {
   public:
    // True if the caller must see to it that the queue is handled.
    bool Add(Event& event);
    void Handle(bool ok) override;

   private:
    absl::Mutex mutex_;
    std::vector<Event*> events_ ABSL_GUARDED_BY(mutex_);
    bool has_thread_ ABSL_GUARDED_BY(mutex_) = false;
  };

  void Work(Threads::iterator self);
  bool AwaitLead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Lead();
  bool NextEvent(Event*& event, bool& ok);
  void Depose(uint64_t turn);
  void AppointLeader() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Watch();

  grpc::CompletionQueue& queue_;
  wire::Poller poller_{queue_};  // The leader's.

  // Odd while the leader is in a handler. Whoever makes it even decides who leads next.
  std::atomic<uint64_t> turn_ = 0;
  std::atomic<bool> watcher_asleep_ = false;

  AwaitQueue await_queue_;

  absl::Mutex deferred_mutex_;
  std::vector<Event*> deferred_ ABSL_GUARDED_BY(deferred_mutex_);
  std::atomic<bool> any_deferred_ = false;
  int events_since_deferred_ = 0;  // The leader's.

  absl::Mutex mutex_;
  absl::CondVar spare_wanted_;
  absl::CondVar watcher_wanted_;
  bool leader_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  int spares_ ABSL_GUARDED_BY(mutex_) = 0;
  Threads threads_ ABSL_GUARDED_BY(mutex_);
  std::thread last_ended_ ABSL_GUARDED_BY(mutex_);  // The next one to end joins it.
  std::thread watcher_;
};

}  // namespace tensorops::server
