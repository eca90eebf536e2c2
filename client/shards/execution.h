// One request on sharded tensors, from its check to its outcome.
//
// It is split by what the catalogue remembers. If a shard then finds its label changed, the labels
// are read again, and the request is split anew.
//
// A write that was left on some shards may be retried after its tensor has been replaced. Those
// shards refuse the id, while the others apply it. The refused shares are then sent under an id
// that is the new tensor's own, so that it has the whole write, once.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "client/shards/cluster.h"
#include "client/shards/reads.h"

namespace tensorops::shards {

class Execution {
 public:
  // Replies are written into it, so streams that it leaves with calls in flight must not be used.
  Execution(Cluster& cluster, ShardStreams& streams, ShardedRequest request);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  // Checks and splits it. Run does that too, if it has not been done.
  absl::Status Prepare(const CallDeadline& deadline);

  // After Prepare: whether a sink would get the outputs without their being held.
  bool streams_outputs() const { return IsWorthStreaming(*split_); }

  // With a sink, the reply has no outputs.
  absl::StatusOr<client::Reply> Run(const CallDeadline& deadline, client::OutputSink* sink);

  // For a pipeline. Sends the calls, if that takes no waiting and one round of them is all it
  // needs.
  bool StartAtOnce(absl::Duration timeout, bool has_sink);
  bool started() const { return calls_.has_value(); }
  bool Await(absl::Time until) { return calls_->Await(until); }
  // Later requests have been sent, so this one cannot be repeated in order.
  void ForbidRepeat() { may_repeat_ = false; }

 private:
  struct Try {
    absl::StatusOr<client::Reply> reply;
    bool stale = false;
  };

  // Whether it could be split by what is remembered, and a shard will confirm that.
  bool SplitByMemory();
  absl::Status FetchTables(const CallDeadline& deadline);
  absl::Status SplitAfresh();
  absl::Status Start(absl::Duration timeout);
  std::string RequestIdFor(int shard) const;
  bool NoteRefusers(const Answers& answers);
  Try TryOnce(const CallDeadline& deadline, client::OutputSink* sink);
  absl::StatusOr<client::Reply> Deliver(client::OutputSink* sink);
  absl::Status Renew(const absl::Status& refusal, const CallDeadline& deadline);

  Cluster& cluster_;
  ShardStreams& streams_;
  const ShardedRequest request_;
  const absl::StatusOr<StepKinds> kinds_;
  const Names names_;  // Of the tensors that it reads or updates.
  bool may_repeat_ = true;

  Tables tables_;
  std::optional<Split> split_;
  std::optional<WriteProgress> progress_;  // For an update.
  std::vector<int> refusers_;              // The shards that had seen the id with another share.
  bool completing_ = false;                // Those are sent the new tensor's id.
  std::vector<size_t> wanted_;             // The reads that are outputs.
  ReadAssembler assembler_;
  std::optional<ConcurrentCalls> calls_;
};

}  // namespace tensorops::shards
