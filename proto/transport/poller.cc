#include "proto/transport/poller.h"

#include <algorithm>
#include <thread>

#include "absl/time/clock.h"

namespace tensorops::wire {
namespace {

constexpr absl::Duration kSpinTime = absl::Microseconds(250);
constexpr int kMostSkippedWaits = 255;

// A thread that does not give the core back keeps it for a whole time slice. After such a loss,
// nothing is tried for this many times as long, which bounds the share of time that is lost.
constexpr int kRestFactor = 32;
constexpr absl::Duration kLongestRest = absl::Milliseconds(250);

}  // namespace

Poller::Result Poller::Next(void** tag, bool* ok, absl::Time until) {
  if (until == absl::InfinitePast()) return Poll(tag, ok);
  if (waits_to_skip_ > 0) {
    --waits_to_skip_;
  } else if (const Result result = Spin(tag, ok, until); result != Result::TIMEOUT) {
    return result;
  }
  return queue_.AsyncNext(tag, ok, absl::ToChronoTime(until));
}

Poller::Result Poller::Poll(void** tag, bool* ok) {
  return queue_.AsyncNext(tag, ok, gpr_inf_past(GPR_CLOCK_MONOTONIC));
}

Poller::Result Poller::Spin(void** tag, bool* ok, absl::Time until) {
  // An event that was already there says nothing about spinning.
  Result result = Poll(tag, ok);
  if (result != Result::TIMEOUT) return result;
  const absl::Time start = absl::Now();
  if (start < resting_until_) return result;
  const absl::Time end = std::min(until, start + kSpinTime);
  absl::Time now = start;
  while (result == Result::TIMEOUT && now < end) {
    std::this_thread::yield();  // The peer, or a worker, may be waiting for this core.
    result = Poll(tag, ok);
    now = absl::Now();
  }
  if (now - start > 2 * kSpinTime)
    resting_until_ = now + std::min(kRestFactor * (now - start), kLongestRest);
  if (result == Result::TIMEOUT) {
    waits_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkippedWaits);
  } else {
    penalty_ /= 2;
  }
  return result;
}

}  // namespace tensorops::wire
