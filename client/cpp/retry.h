// When a failed call is sent again.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/transport.h"

namespace tensorops::client {

// How often a waiting call polls CallOptions::interrupt.
inline constexpr absl::Duration kInterruptPeriod = absl::Milliseconds(50);

// 128 random bits.
std::string NewRequestId();

// Whether a write that failed like this may yet have been applied.
inline bool LeavesWriteOpen(const absl::Status& failure) {
  return absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure);
}

// The tries of one call.
class RetryState {
 public:
  RetryState(const Channel& channel, absl::Duration timeout);

  // A write has been sent whole, so it may have been applied.
  void NoteWriteSent();

  // When to try again after `failure`, or nothing to give up.
  std::optional<absl::Time> After(const absl::Status& failure);

  bool has_failed() const { return !last_failure_.ok(); }

  // When to stop waiting: for an answer if `connected`, or else for a connection.
  absl::Time Limit(bool connected) const;

  // The error of a call that has passed its Limit.
  absl::Status Expired() const;

  // `failure`, with a warning if it leaves a write's fate open.
  absl::Status Final(const absl::Status& failure) const;

 private:
  const Channel* channel_;
  absl::Duration timeout_;
  absl::Time deadline_;
  absl::Time write_sent_ = absl::InfiniteFuture();
  absl::Time first_failure_ = absl::InfiniteFuture();
  absl::Time give_up_ = absl::InfiniteFuture();
  absl::Duration pause_;
  absl::Status last_failure_;
};

}  // namespace tensorops::client
