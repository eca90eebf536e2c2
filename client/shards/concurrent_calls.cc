#include "client/shards/concurrent_calls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

// How long one stream has the thread while others wait. Their sockets go on filling and draining
// meanwhile, so this only bounds the pause between a stream's messages.
constexpr absl::Duration kTurn = absl::Milliseconds(1);

}  // namespace

ConcurrentCalls::ConcurrentCalls(ShardStreams& streams, std::vector<ShardCall> calls,
                                 absl::Duration timeout)
    : streams_(&streams) {
  for (ShardCall& call : calls) {
    waiting_.push_back(answers_.size());
    answers_.push_back({call.shard, absl::UnknownError("")});
    streams.Send(std::move(call), timeout);
  }
}

bool ConcurrentCalls::Await(absl::Time until) {
  while (!waiting_.empty()) {
    for (auto place = waiting_.begin(); place != waiting_.end();) {
      Answer& answer = answers_[*place];
      const absl::Time turn = waiting_.size() == 1 ? until : std::min(until, absl::Now() + kTurn);
      if (auto reply = streams_->Receive(answer.shard, turn)) {
        answer.reply = *std::move(reply);
        place = waiting_.erase(place);
      } else {
        ++place;
      }
    }
    if (!waiting_.empty() && absl::Now() >= until) return false;
  }
  return true;
}

Answers ConcurrentCalls::Finish(const CallDeadline& deadline) && {
  while (!Await(CallDeadline::NextPoll())) {
    if (const absl::Status status = deadline.CheckInterrupt(); !status.ok()) {
      for (const size_t place : waiting_) answers_[place].reply = status;
      break;
    }
  }
  return std::move(answers_);
}

absl::Status FirstFailure(const Connections& connections, const Answers& answers) {
  for (const auto& [shard, reply] : answers) {
    if (!reply.ok()) return WithContext(connections.NameOf(shard), reply.status());
  }
  return absl::OkStatus();
}

void WriteProgress::Note(const Answers& answers) {
  for (const auto& [shard, reply] : answers) Note(shard, reply.status());
}

void WriteProgress::Note(int shard, const absl::Status& outcome) {
  // Any other failure is the shard's own word that nothing has changed.
  const bool unanswered = absl::IsUnavailable(outcome) || absl::IsDeadlineExceeded(outcome) ||
                          absl::IsCancelled(outcome) || absl::IsInternal(outcome) ||
                          absl::IsUnknown(outcome);
  const State state = outcome.ok() ? State::kHasIt
                      : unanswered ? State::kMayHaveIt
                                   : State::kLacksIt;
  states_[shard] = std::max(states_[shard], state);
}

bool WriteProgress::is_applied_somewhere() const {
  return std::ranges::max(states_) == State::kHasIt;
}

bool WriteProgress::may_be_applied() const {
  return std::ranges::max(states_) >= State::kMayHaveIt;
}

absl::Status WriteProgress::Explain(const absl::Status& failure) const {
  if (!may_be_applied()) return failure;
  std::vector<std::string> clauses;
  for (const auto& [state, words] :
       {std::pair(State::kHasIt, "is on "), std::pair(State::kMayHaveIt, "may be on "),
        std::pair(State::kLacksIt, "is not on ")}) {
    std::vector<int> shards;
    for (int shard = 0; shard < std::ssize(states_); ++shard) {
      if (states_[shard] == state) shards.push_back(shard);
    }
    if (shards.empty()) continue;
    clauses.push_back(absl::StrCat(words, shards.size() == 1 ? "shard " : "shards ",
                                   absl::StrJoin(shards, ", ")));
  }
  const bool gave_up = absl::IsDeadlineExceeded(failure) || absl::IsCancelled(failure);
  return WithContext(
      absl::StrCat("the write ", absl::StrJoin(clauses, " and "),
                   "; send it again with request_id ", Quoted(request_id_), " to complete it"),
      gave_up ? failure : absl::UnavailableError(failure.message()));
}

}  // namespace tensorops::shards
