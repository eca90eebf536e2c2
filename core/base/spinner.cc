#include "core/base/spinner.h"

#include <algorithm>
#include <thread>

#include "absl/time/clock.h"

namespace tensorops {
namespace {

constexpr absl::Duration kSpinTime = absl::Microseconds(250);
constexpr int kMostSkippedWaits = 255;
// A yield can lose the core for a whole time slice. After such a loss there is no spinning for this
// many times as long, which bounds the share of time that is lost.
constexpr int kRestFactor = 32;
constexpr absl::Duration kLongestRest = absl::Milliseconds(250);

}  // namespace

bool Spinner::Spin(absl::FunctionRef<bool()> poll, absl::Time until) {
  if (waits_to_skip_ > 0) {
    --waits_to_skip_;
    return false;
  }
  // An event that was already there says nothing about whether spinning pays.
  if (poll()) return true;
  const absl::Time start = absl::Now();
  if (start < resting_until_) return false;
  const absl::Time end = std::min(until, start + kSpinTime);
  absl::Time now = start;
  bool found = false;
  while (!found && now < end) {
    std::this_thread::yield();  // The peer, or a worker, may be waiting for this core.
    found = poll();
    now = absl::Now();
  }
  if (now - start > 2 * kSpinTime) {
    resting_until_ = now + std::min(kRestFactor * (now - start), kLongestRest);
  }
  if (found) {
    penalty_ /= 2;
  } else {
    waits_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkippedWaits);
  }
  return found;
}

}  // namespace tensorops
