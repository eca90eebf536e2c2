#include "client/cpp/session.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/wire/errors.h"
#include "proto/wire/program.h"

namespace tensorops::client {
namespace {

// Messages below this size share a write to the socket, when more are waiting.
constexpr int64_t kSmallPayloadBytes = 16 << 10;

// No server closes a stream that has been idle for less.
constexpr absl::Duration kIdleTime = absl::Milliseconds(50);

}  // namespace

absl::Status Session::Prepare(Call& call, absl::Duration timeout) {
  Request& request = call.request;
  RETURN_IF_ERROR(CheckNotForked());
  v1::ExecuteRequest& message = request.message;
  RETURN_IF_ERROR(CheckNotEmpty(message));
  if (!message.data().empty() || std::ranges::any_of(message.inputs(), &v1::Tensor::streamed)) {
    return InvalidArgument("streamed inputs belong in Request::inputs, not in its message");
  }
  DeclareInputs(request);
  message.set_readable(false);
  if (Writes(message) && message.request_id().empty()) {
    GiveNewId(call);
  } else if (Writes(message)) {
    call.retries.MarkAsWrite(message.request_id(), request.first_try);
    call.resent_after = wire::DecodeDuration(message.resent_after());
  }
  if (timeout != absl::InfiniteDuration() && !message.has_timeout()) {
    wire::EncodeDuration(std::max(timeout, absl::ZeroDuration()), *message.mutable_timeout());
  }
  return absl::OkStatus();
}

void Session::GiveNewId(Call& call) {
  call.has_our_id = true;
  call.request.message.set_request_id(ids_.Next());
  call.retries.MarkAsWrite(call.request.message.request_id(), /*first_try=*/true);
}

void Session::Send(Request request, absl::Duration timeout) {
  if (calls_.empty()) stream_was_idle_ = stream_ && absl::Now() - last_outcome_ > kIdleTime;
  Call& call = calls_.emplace_back(std::move(request), RetryState(channel_, timeout));
  call.fault = Prepare(call, timeout);
  if (!ShouldDelayWrites()) Transmit();
}

std::optional<absl::StatusOr<Reply>> Session::Receive(absl::Time until) {
  while (outcomes_.empty()) {
    if (calls_.empty()) return std::nullopt;
    const bool advanced = Advance(until);
    if (outcomes_.empty() && (!advanced || absl::Now() >= until)) return std::nullopt;
  }
  absl::StatusOr<Reply> outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  return outcome;
}

// A caller with replies to collect will soon send more, and one write can carry them all. Half of
// the calls stay with the server meanwhile, so that both sides have work.
bool Session::ShouldDelayWrites() const {
  return !flushing_ && written_ < calls_.size() && calls_.size() < 2 * written_;
}

void Session::Transmit() {
  if (written_ == calls_.size() || !calls_[written_].fault.ok()) return;
  if (paused_until_ != absl::InfinitePast()) {
    if (absl::Now() < paused_until_) return;
    paused_until_ = absl::InfinitePast();
  }
  Call& call = calls_[written_];
  if (!stream_) stream_.emplace(channel_, wire::kSessionMethod, call.retries.has_failed());
  if (!stream_->writable()) return;

  const bool first = !call.writer.started();
  const absl::StatusOr<wire::Chunks> payload = call.writer.Next(call.request);
  if (!payload.ok()) {
    call.fault = payload.status();
    CloseStream();
    return;
  }
  Stream::Then then = Stream::Then::kFlush;
  // Our own ids carry their age.
  if (const absl::Duration age =
          first && !call.has_our_id ? call.retries.ResentAfter() : absl::ZeroDuration();
      age > absl::ZeroDuration()) {
    wire::EncodeDuration(call.resent_after + age, *call.request.message.mutable_resent_after());
  }
  call.retries.NoteSent(/*whole=*/call.writer.finished(call.request));
  if (call.writer.finished(call.request)) {
    ++written_;
    if (written_ < calls_.size() && calls_[written_].fault.ok() &&
        wire::TotalSize(*payload) < kSmallPayloadBytes) {
      then = Stream::Then::kMoreAtOnce;
    }
  }
  flushing_ = written_ < calls_.size();
  stream_->Write(first ? call.request.message : v1::ExecuteRequest::default_instance(), *payload,
                 then);
}

bool Session::Advance(absl::Time until) {
  const bool delaying = ShouldDelayWrites();
  if (!delaying) Transmit();
  const Call& oldest = calls_.front();
  if (!oldest.fault.ok()) {
    Complete(oldest.fault);
    return true;
  }
  const absl::Time limit = oldest.retries.Limit(stream_ && stream_->connected());
  const absl::Time now = absl::Now();
  if (now >= limit) {
    Complete(oldest.retries.Expired());
    CloseStream();
    return true;
  }
  if (paused_until_ != absl::InfinitePast()) {
    absl::SleepFor(std::min({until, limit, paused_until_}) - now);
    return paused_until_ < until;
  }
  if (!stream_) return true;
  switch (stream_->Wait(delaying ? absl::InfinitePast() : std::min(until, limit))) {
    case Stream::Event::kTimeout:
      if (!delaying) return limit < until;
      flushing_ = true;  // No reply is here, so nothing more will be sent for a while.
      Transmit();
      break;
    case Stream::Event::kWritable:
      break;
    case Stream::Event::kMessage:
      OnMessage();
      break;
    case Stream::Event::kEnd:
      OnEnd(stream_->status());
      break;
  }
  return true;
}

void Session::OnMessage() {
  stream_was_idle_ = false;
  Call& call = calls_.front();
  std::optional<absl::Status> error;
  bool last = false;
  const absl::Status status = stream_->TakeResponse([&](const wire::ReceivedResponse& response) {
    last = response.message.last();
    if (!response.message.has_error()) {
      if (!call.reader.started() && Writes(call.request.message)) call.retries.NoteApplied();
      return call.reader.Add(response, call.request.sink);
    }
    error = wire::FromError(response.message.error());
    return absl::OkStatus();
  });
  if (!status.ok()) {
    Complete(status);
    CloseStream();
  } else if (error) {
    OnRefusal(*error);
  } else if (last) {
    Complete(std::move(call.reader.reply()));
  }
}

void Session::OnRefusal(const absl::Status& error) {
  // With later requests behind it, a repeat would be out of order.
  if (calls_.size() > 1) return Complete(error);
  Call& call = calls_.front();
  if (call.has_our_id && ids_.Resynchronize(call.retries.Final(error))) {
    GiveNewId(call);
  } else if (const std::optional<absl::Time> next = call.retries.After(error)) {
    paused_until_ = *next;
  } else {
    return Complete(error);
  }
  // The server drops the rest of a request that it has refused, so the stream is still good.
  Rewind();
}

void Session::OnEnd(const absl::Status& status) {
  // Servers close idle streams, which is no failure of the call that finds it out.
  const bool stale = stream_was_idle_;
  CloseStream(status);
  if (stale || CauseOf(status) == Cause::kIdleStream) return;
  const absl::Status failure =
      status.ok() ? absl::UnavailableError("the server closed the stream") : status;
  for (Call& call : calls_) {
    if (!call.fault.ok()) continue;
    if (const std::optional<absl::Time> next = call.retries.After(failure)) {
      paused_until_ = std::max(paused_until_, *next);
    } else {
      call.fault = failure;
    }
  }
}

void Session::Complete(absl::StatusOr<Reply> outcome) {
  last_outcome_ = absl::Now();
  Call& call = calls_.front();
  if (!outcome.ok()) outcome = call.retries.Final(outcome.status());
  if (call.has_our_id) ids_.Finish(outcome.status());
  if (call.in_doubt) {
    --writes_in_doubt_;
    FailOvertakenReads(outcome);
    if (outcome.ok() && outcome->replayed) FailOvertakenWrites(call.request.message, *outcome);
  }
  if (writes_in_doubt_ > 0) {
    held_.push_back({std::move(outcome), !Writes(call.request.message)});
  } else {
    for (Held& held : held_) outcomes_.push_back(std::move(held.outcome));
    held_.clear();
    outcomes_.push_back(std::move(outcome));
  }
  calls_.pop_front();
  if (written_ > 0) --written_;
}

void Session::FailOvertakenReads(const absl::StatusOr<Reply>& write) {
  if (write.ok() ? !write->replayed : OutcomeOf(write.status()) == WriteOutcome::kNotApplied)
    return;
  const auto was_written = [&](const auto& read) {
    return !write.ok() ||
           std::ranges::count(write->versions, read.first, &std::pair<Name, uint64_t>::first) > 0;
  };
  for (auto& [outcome, is_read] : held_) {
    if (!is_read || !outcome.ok() || std::ranges::none_of(outcome->versions, was_written)) continue;
    outcome = WithOutcome(
        WriteOutcome::kNotApplied,
        absl::AbortedError(
            "the connection dropped, and a write sent after this read may have been applied before "
            "the read was repeated"));
  }
}

void Session::FailOvertakenWrites(const v1::ExecuteRequest& later, const Reply& replay) {
  const auto follows_later = [&](const std::pair<Name, uint64_t>& seen) {
    const auto found =
        std::ranges::find(replay.versions, seen.first, &std::pair<Name, uint64_t>::first);
    if (found == replay.versions.end() || seen.second < found->second) return false;
    return seen.second > found->second ||
           std::ranges::contains(later.attributes(), seen.first, &v1::AttributeChange::name) ||
           std::ranges::any_of(later.steps(), [&](const v1::Step& step) {
             return std::ranges::contains(step.results(), seen.first);
           });
  };
  for (auto& [outcome, is_read] : held_) {
    if (is_read || !outcome.ok() || std::ranges::none_of(outcome->versions, follows_later))
      continue;
    outcome = WithOutcome(
        WriteOutcome::kApplied,
        absl::AbortedError("the connection dropped, and this write, which had failed at first, was "
                           "applied after one that was sent later"));
  }
}

void Session::Rewind() {
  written_ = 0;
  for (Call& call : calls_) {
    call.writer = {};
    call.reader = {};
  }
}

void Session::CloseStream(const absl::Status& status) {
  for (Call& call : calls_) call.retries.NoteTryEnded(status);
  for (size_t i = 0; i < written_; ++i) {
    Call& call = calls_[i];
    if (Writes(call.request.message) && !std::exchange(call.in_doubt, true)) ++writes_in_doubt_;
  }
  stream_.reset();
  stream_was_idle_ = false;
  Rewind();
}

}  // namespace tensorops::client
