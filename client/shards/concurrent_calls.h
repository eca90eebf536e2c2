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
  // Sends at most one call to each shard. Calls that share streams must be finished in order.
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

}  // namespace tensorops::shards
