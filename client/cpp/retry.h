// When a failed call is sent again, and what its caller is told in the end.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cpp/transport.h"

namespace tensorops::client {

// How often a waiting call polls CallOptions::interrupt.
inline constexpr absl::Duration kInterruptPeriod = absl::Milliseconds(50);

// The tries of one call.
class RetryState {
 public:
  RetryState(const Channel& channel, absl::Duration timeout);

  // `first_try` is false if an earlier call may have sent a write with this id.
  void MarkAsWrite(std::string request_id, bool first_try);
  // Some of a write's current try has been sent. A gateway may act on a part of an upload.
  void NoteSent(bool whole);
  // A reply to the write has begun, so it has been applied whatever happens to the rest.
  void NoteApplied() { applied_ = true; }
  // The current try has ended with this status. Only a server's own word clears it of doubt.
  void NoteTryEnded(const absl::Status& status);
  // The time since a try that may have been applied was first sent; zero if there is none.
  absl::Duration ResentAfter() const;

  // Ends the try, and gives the time of the next one, or nothing to give up.
  std::optional<absl::Time> After(const absl::Status& failure);
  bool has_failed() const { return !last_failure_.ok(); }

  // When to stop waiting: for an answer if `connected`, or else for a connection.
  absl::Time Limit(bool connected) const;
  // The failure of a call that has passed its Limit.
  absl::Status Expired() const;
  // Ends the try, and gives `failure` the outcome of all the tries together.
  absl::Status Final(const absl::Status& failure);

 private:
  const Channel* channel_;
  absl::Duration timeout_;
  absl::Time deadline_;
  absl::Time first_failure_ = absl::InfiniteFuture();
  absl::Time give_up_ = absl::InfiniteFuture();
  absl::Duration pause_;
  absl::Status last_failure_;

  std::string request_id_;  // Empty for a read.
  bool first_try_ = true;
  bool try_is_open_ = false;
  bool in_doubt_ = false;
  bool applied_ = false;
  absl::Time sent_whole_ = absl::InfiniteFuture();
};

}  // namespace tensorops::client
