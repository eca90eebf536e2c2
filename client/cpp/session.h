// Requests over a long-lived Session stream, which is opened again whenever it breaks.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "client/cpp/client.h"
#include "client/cpp/exchange.h"
#include "client/cpp/request_id_source.h"
#include "client/cpp/retry.h"
#include "client/cpp/transport.h"

namespace tensorops::client {

class Session final : public Pipeline {
 public:
  explicit Session(Channel& channel) : channel_(channel) {}

  void Send(Request request, absl::Duration timeout) override;
  std::optional<absl::StatusOr<Reply>> Receive(absl::Time until) override;

  // The outcome of the oldest call, for a caller that stops waiting for it. The session must not be
  // used again.
  absl::Status Abandon(const absl::Status& reason) { return calls_.front().retries.Final(reason); }

  // For other writes too, while no call is in flight.
  RequestIdSource& ids() { return ids_; }

 private:
  struct Call {
    Call(Request&& request, RetryState retries)
        : request(std::move(request)), retries(std::move(retries)) {}

    Request request;
    RetryState retries;
    absl::Status fault;  // Found on our side: it is the outcome, when the call's turn comes.
    RequestWriter writer;
    ReplyReader reader;
    bool has_our_id = false;
    absl::Duration resent_after;  // As the caller gave it.
    bool in_doubt = false;        // A write that went whole into a stream that then broke.
  };

  // Fills in the rest of the message, or refuses what would leave the server waiting for more.
  absl::Status Prepare(Call& call, absl::Duration timeout);
  void GiveNewId(Call& call);

  // Whether the unsent calls should wait, to share a write to the socket with later ones.
  bool ShouldDelayWrites() const;
  // Opens the stream if there is none, and writes the next message if it can.
  void Transmit();
  // Waits for one event and handles it. False if `until` came first.
  bool Advance(absl::Time until);
  void OnMessage();
  void OnRefusal(const absl::Status& error);
  void OnEnd(const absl::Status& status);

  // Ends the oldest call.
  void Complete(absl::StatusOr<Reply> outcome);
  // Fails the held reads that `write`, which was sent after them, may have come before.
  void FailOvertakenReads(const absl::StatusOr<Reply>& write);
  // Fails the held writes that took effect after `later`, whose first try had been applied.
  void FailOvertakenWrites(const v1::ExecuteRequest& later, const Reply& replay);
  // Makes every call start over.
  void Rewind();
  // `status` is how the stream ended, if the server ended it.
  void CloseStream(const absl::Status& status = absl::OkStatus());

  Channel& channel_;
  RequestIdSource ids_;
  std::optional<Stream> stream_;
  bool stream_was_idle_ = false;  // Nothing has come since it lay unused, so it may be stale.
  absl::Time last_outcome_;
  absl::Time paused_until_ = absl::InfinitePast();

  std::deque<Call> calls_;
  size_t written_ = 0;     // The first this many calls have been sent whole.
  bool flushing_ = false;  // The rest are on their way.
  std::deque<absl::StatusOr<Reply>> outcomes_;

  // Outcomes wait here while a later write is in doubt, as a repeated read may have seen it.
  struct Held {
    absl::StatusOr<Reply> outcome;
    bool is_read = false;
  };
  std::vector<Held> held_;
  size_t writes_in_doubt_ = 0;
};

}  // namespace tensorops::client
