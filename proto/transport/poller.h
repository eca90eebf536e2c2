// Waits on a gRPC completion queue, spinning first.
#pragma once

#include <grpcpp/completion_queue.h>

#include "absl/time/time.h"
#include "core/base/spinner.h"

namespace tensorops::wire {

// For one thread at a time.
class Poller {
 public:
  using Result = grpc::CompletionQueue::NextStatus;

  explicit Poller(grpc::CompletionQueue& queue) : queue_(queue) {}

  // As CompletionQueue::AsyncNext.
  Result Next(void** tag, bool* ok, absl::Time until = absl::InfiniteFuture()) {
    if (until == absl::InfinitePast()) return Poll(tag, ok);
    Result result = Result::TIMEOUT;
    if (spinner_.Spin([&] { return (result = Poll(tag, ok)) != Result::TIMEOUT; }, until)) {
      return result;
    }
    return queue_.AsyncNext(tag, ok, absl::ToChronoTime(until));
  }

  // Does not wait.
  Result Poll(void** tag, bool* ok) {
    return queue_.AsyncNext(tag, ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
  }

 private:
  grpc::CompletionQueue& queue_;
  Spinner spinner_;
};

}  // namespace tensorops::wire
