// Calls to several shards, which are under way together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/connections.h"

namespace tensorops::shards {

struct Answer {
  int shard = 0;
  absl::StatusOr<client::Reply> reply;
};

using Answers = absl::InlinedVector<Answer, 4>;

// The waiting thread drives every stream itself, so a reply crosses no other thread.
class ConcurrentCalls {
 public:
  // Sends at most one call to each shard. Flights that share streams must land in order.
  ConcurrentCalls(ShardStreams& streams, std::vector<ShardCall> calls, absl::Duration timeout);

  // Whether every call has its outcome.
  bool Await(absl::Time until);

  // Waits for that. An interrupt becomes the outcome of the calls that have none.
  Answers Finish(const CallDeadline& deadline) &&;

 private:
  ShardStreams* streams_;
  Answers answers_;
  absl::InlinedVector<size_t, 4> waiting_;  // Places in `answers_`.
};

inline Answers CallShards(ShardStreams& streams, std::vector<ShardCall> calls,
                          const CallDeadline& deadline) {
  return ConcurrentCalls(streams, std::move(calls), deadline.remaining()).Finish(deadline);
}

// The first failure, with its shard's name.
absl::Status FirstFailure(const Connections& connections, const Answers& answers);

// Which shards have a write.
class WriteProgress {
 public:
  WriteProgress(std::string request_id, int shard_count)
      : request_id_(std::move(request_id)), states_(shard_count, State::kNotMeant) {}

  const std::string& request_id() const { return request_id_; }

  // For a write that every shard is to have.
  void ExpectAll() { states_.assign(states_.size(), State::kLacksIt); }

  void Note(int shard, const absl::Status& outcome);
  void Note(const Answers& answers);

  bool is_applied_somewhere() const;
  bool may_be_applied() const;

  // `failure`, with the shards that have the write, and how to complete it. If any may have it, the
  // code becomes one that tells a caller so.
  absl::Status Explain(const absl::Status& failure) const;

 private:
  enum class State : uint8_t { kNotMeant, kLacksIt, kMayHaveIt, kHasIt };

  std::string request_id_;
  absl::InlinedVector<State, 16> states_;
};

}  // namespace tensorops::shards
