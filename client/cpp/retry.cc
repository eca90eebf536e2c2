#include "client/cpp/retry.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::client {
namespace {

// A server that answers "later" is up, and its user should soon hear why it refuses.
constexpr absl::Duration kMaxOverloadTime = absl::Seconds(5);
constexpr absl::Duration kFirstPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);

}  // namespace

std::string NewRequestId() {
  // The system's generator, because a seeded one would repeat itself in a forked child.
  std::array<char, 16> bits;
  if (getentropy(bits.data(), bits.size()) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return absl::BytesToHexString({bits.data(), bits.size()});
}

RetryState::RetryState(const Channel& channel, absl::Duration timeout)
    : channel_(&channel), timeout_(timeout), deadline_(absl::Now() + timeout) {}

void RetryState::NoteWriteSent() { write_sent_ = std::min(write_sent_, absl::Now()); }

std::optional<absl::Time> RetryState::After(const absl::Status& failure) {
  const ConnectOptions& options = channel_->options();
  absl::Duration window;
  if (absl::IsUnavailable(failure)) {
    window = channel_->reached() ? options.retry_time : options.connect_time;
  } else if (IsRetryLater(failure)) {
    window = std::min(options.retry_time, kMaxOverloadTime);
  }
  const absl::Time now = absl::Now();
  first_failure_ = std::min(first_failure_, now);
  last_failure_ = failure;
  give_up_ = std::min(first_failure_ + window, write_sent_ + wire::kMaxRetryTime);

  // Jitter keeps clients that failed together from returning together.
  const absl::Time next = now + pause_ * absl::Uniform(absl::BitGen(), 0.5, 1.0);
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  if (next >= std::min(give_up_, deadline_)) return std::nullopt;
  return next;
}

absl::Time RetryState::Limit(bool connected) const {
  return connected ? deadline_ : std::min(deadline_, give_up_);
}

absl::Status RetryState::Expired() const {
  if (absl::Now() < deadline_) return Final(last_failure_);
  std::string message = absl::StrCat("no answer in ", absl::FormatDuration(timeout_));
  if (has_failed()) absl::StrAppend(&message, ", after: ", last_failure_.message());
  return Final(absl::DeadlineExceededError(message));
}

absl::Status RetryState::Final(const absl::Status& failure) const {
  if (!LeavesWriteOpen(failure) || write_sent_ == absl::InfiniteFuture()) return failure;
  return WithContext("the write may or may not have been applied", failure);
}

}  // namespace tensorops::client
