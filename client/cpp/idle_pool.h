// Keeps objects that hold a server's streams for the next caller, and lets go of those that no
// caller has needed for a while, since the server has only so many streams for all its clients.
#pragma once

#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/cpp/fork.h"

namespace tensorops::client {

// Thread-safe. The most recently used object is kept for good, so that a lone caller needs no
// thread here.
template <typename T>
class IdlePool {
 public:
  ~IdlePool() {
    // A forked child has the parent's locks, and none of its threads.
    if (ForkedAfterUse()) {
      std::ignore = state_.release();
      return;
    }
    {
      const absl::MutexLock lock(&state_->mutex);
      state_->closing = true;
    }
    if (state_->trimmer.joinable()) state_->trimmer.join();
  }

  // Null if there is none.
  std::unique_ptr<T> Take() {
    const absl::MutexLock lock(&state_->mutex);
    if (state_->idle.empty()) return nullptr;
    std::unique_ptr<T> object = std::move(state_->idle.back().object);
    state_->idle.pop_back();
    return object;
  }

  void Give(std::unique_ptr<T> object) {
    State& state = *state_;
    const absl::MutexLock lock(&state.mutex);
    state.idle.push_back({std::move(object), absl::Now()});
    if (state.idle.size() == 1 || std::exchange(state.trimming, true)) return;
    if (state.trimmer.joinable()) state.trimmer.join();
    state.trimmer = std::thread([&state] { Trim(state); });
  }

 private:
  static constexpr absl::Duration kIdleTime = absl::Seconds(1);

  struct Entry {
    std::unique_ptr<T> object;
    absl::Time since;
  };
  struct State {
    absl::Mutex mutex;
    std::deque<Entry> idle ABSL_GUARDED_BY(mutex);  // The longest unused first.
    bool trimming ABSL_GUARDED_BY(mutex) = false;
    bool closing ABSL_GUARDED_BY(mutex) = false;
    std::thread trimmer;
  };

  static void Trim(State& state) {
    const absl::MutexLock lock(&state.mutex);
    do {
      if (state.mutex.AwaitWithTimeout(absl::Condition(&state.closing), kIdleTime)) break;
      while (state.idle.size() > 1 && absl::Now() - state.idle.front().since >= kIdleTime) {
        std::unique_ptr<T> unused = std::move(state.idle.front().object);
        state.idle.pop_front();
        state.mutex.Unlock();  // Closing a stream can take a moment.
        unused.reset();
        state.mutex.Lock();
      }
    } while (state.idle.size() > 1);
    state.trimming = false;
  }

  std::unique_ptr<State> state_ = std::make_unique<State>();
};

}  // namespace tensorops::client
