#include "proto/poller.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace tensorops::wire {
namespace {

constexpr absl::Duration kSpinTime = absl::Microseconds(60);
constexpr int kMostSkippedWaits = 255;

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
  const absl::Time end = std::min(until, absl::Now() + kSpinTime);
  while (result == Result::TIMEOUT && absl::Now() < end) result = Poll(tag, ok);
  if (result == Result::TIMEOUT) {
    waits_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkippedWaits);
  } else {
    penalty_ /= 2;
  }
  return result;
}

}  // namespace tensorops::wire
