// Waits on a completion queue, for client and server alike.
//
// Waking a sleeping thread takes longer than a small request does, so a wait begins by polling for
// a moment. Where that does not pay, because events are far apart or other work keeps this core, it
// is tried more and more seldom.
#pragma once

#include <grpcpp/completion_queue.h>

#include "absl/time/time.h"

namespace tensorops::wire {

// For one thread at a time.
class Poller {
 public:
  using Result = grpc::CompletionQueue::NextStatus;

  explicit Poller(grpc::CompletionQueue& queue) : queue_(queue) {}

  // As CompletionQueue::AsyncNext.
  Result Next(void** tag, bool* ok, absl::Time until = absl::InfiniteFuture());

  // Does not wait.
  Result Poll(void** tag, bool* ok);

 private:
  Result Spin(void** tag, bool* ok, absl::Time until);

  grpc::CompletionQueue& queue_;
  int penalty_ = 0;        // The waits that the next futile spin will cost.
  int waits_to_skip_ = 0;  // Before the next spin.
  absl::Time resting_until_ = absl::InfinitePast();
};

}  // namespace tensorops::wire
