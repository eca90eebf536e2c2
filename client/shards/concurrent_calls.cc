#include "client/shards/concurrent_calls.h"

#include <algorithm>
#include <utility>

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
      for (const size_t place : waiting_)
        answers_[place].reply = WithOutcome(WriteOutcome::kUnknown, status);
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

}  // namespace tensorops::shards
