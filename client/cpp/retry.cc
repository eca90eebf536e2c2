#include "client/cpp/retry.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::client {
namespace {

// A server that answers "later" is up, and its user should soon hear why it refuses.
constexpr absl::Duration kMaxOverloadTime = absl::Seconds(5);
constexpr absl::Duration kFirstPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);

}  // namespace

RetryState::RetryState(const Channel& channel, absl::Duration timeout)
    : channel_(&channel), timeout_(timeout), deadline_(absl::Now() + timeout) {}

void RetryState::MarkAsWrite(std::string request_id, bool first_try) {
  request_id_ = std::move(request_id);
  first_try_ = first_try;
}

void RetryState::NoteSent(bool whole) {
  if (request_id_.empty()) return;
  try_is_open_ = true;
  if (whole && sent_whole_ == absl::InfiniteFuture()) sent_whole_ = absl::Now();
}

void RetryState::NoteTryEnded(const absl::Status& status) {
  if (!std::exchange(try_is_open_, false)) return;
  const Failure failure = FailureOf(status);
  const bool changed_nothing = failure.outcome == WriteOutcome::kNotApplied ||
                               failure.outcome == WriteOutcome::kNotExamined || failure.server_time;
  in_doubt_ |= !changed_nothing;
  applied_ |= failure.outcome == WriteOutcome::kApplied;
  if (!in_doubt_) sent_whole_ = absl::InfiniteFuture();
}

absl::Duration RetryState::ResentAfter() const {
  return std::max(absl::Now() - sent_whole_, absl::ZeroDuration());
}

std::optional<absl::Time> RetryState::After(const absl::Status& failure) {
  const ConnectOptions& options = channel_->options();
  NoteTryEnded(failure);
  if (CauseOf(failure) == Cause::kRequestIdExpired) return std::nullopt;
  absl::Duration window;
  if (absl::IsUnavailable(failure)) {
    window = channel_->reached() ? options.retry_time : options.connect_time;
  } else if (IsRetryLater(failure)) {
    window = std::min(options.retry_time, kMaxOverloadTime);
  }
  const absl::Time now = absl::Now();
  first_failure_ = std::min(first_failure_, now);
  last_failure_ = failure;
  give_up_ = first_failure_ + window;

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
  if (absl::Now() < deadline_) return last_failure_;
  std::string message = absl::StrCat("no answer in ", absl::FormatDuration(timeout_));
  if (has_failed()) absl::StrAppend(&message, ", after: ", last_failure_.message());
  return absl::DeadlineExceededError(message);
}

absl::Status RetryState::Final(const absl::Status& failure) {
  NoteTryEnded(failure);
  Failure details = FailureOf(failure);
  if (applied_)
    return WithOutcome(WriteOutcome::kApplied,
                       WithContext("the write was applied, but its reply failed", failure));
  // A passing refusal settles nothing after a lost try, which may still be on its way to the
  // server.
  const bool settled =
      details.outcome == WriteOutcome::kNotApplied && !(in_doubt_ && IsRetryLater(failure));
  if (settled || (first_try_ && !in_doubt_)) return WithOutcome(WriteOutcome::kNotApplied, failure);

  // Programs take the codes of a server's refusals to mean that nothing has changed.
  const bool is_refusal =
      details.outcome != WriteOutcome::kUnspecified && !absl::IsDeadlineExceeded(failure);
  details.outcome = WriteOutcome::kUnknown;
  details.request_id = request_id_;
  if (!in_doubt_) return WithFailure(failure, details);
  details.server_time.reset();
  return Reworded(WithFailure(failure, details),
                  is_refusal ? absl::StatusCode::kUnavailable : failure.code(),
                  absl::StrCat("the write may or may not have been applied: ", failure.message()));
}

}  // namespace tensorops::client
