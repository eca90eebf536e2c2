#include "server/base/caller.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/base/failure.h"

namespace tensorops::server {

absl::Status Stopping() {
  return WithCause(Cause::kStopping, absl::UnavailableError("the server is stopping"));
}

absl::Status Caller::Check() const {
  if (deadline != absl::InfiniteFuture() && absl::Now() >= deadline) {
    return absl::DeadlineExceededError("the request's deadline has passed");
  }
  if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) {
    return absl::CancelledError("the call was cancelled");
  }
  return absl::OkStatus();
}

absl::Status Caller::Wait(absl::CondVar& signal, absl::Mutex& mutex) const {
  will_block();
  signal.WaitWithDeadline(&mutex, std::min(deadline, absl::Now() + kPollInterval));
  return Check();
}

}  // namespace tensorops::server
