// Whoever waits for a request: how long they will wait, and whether they have left.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tensorops::server {

absl::Status Stopping();

struct Caller {
  // How long a waiting request may take to notice that it was cancelled.
  static constexpr absl::Duration kPollInterval = absl::Milliseconds(50);

  absl::Time deadline = absl::InfiniteFuture();
  const std::atomic<bool>* cancelled = nullptr;

  // Call it before anything slow, so that the thread's other duties pass to another thread.
  void (*will_block)() = [] {};

  // The size of a message that stays in memory, outside the pool, while the request waits.
  int64_t held_bytes = 0;

  // Set once the server is stopping. Long work that is cheap to ask for again then gives up.
  const std::atomic<bool>* stopping = nullptr;

  // CANCELLED or DEADLINE_EXCEEDED once nobody wants the answer. Thread-safe.
  absl::Status Check() const;

  // Waits for a signal, or for a short while, and then checks.
  absl::Status Wait(absl::CondVar& signal, absl::Mutex& mutex) const;
};

}  // namespace tensorops::server
