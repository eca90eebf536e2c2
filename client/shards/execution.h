// One request on sharded tensors, from its check to its outcome.
//
// It is split by what the catalogue remembers. If a shard then finds its label changed, the labels
// are read again, and the request is split anew.
//
// A write that was left on some shards may be retried after one of its tensors has been replaced.
// Those shards refuse the id, while the others apply it. For each tensor that is newer than the
// earlier try, the refused shares are then sent under an id that is that tensor's own, and change
// no other. So every tensor has the whole write, once.
#pragma once

#include <map>
#include <optional>

#include "absl/status/statusor.h"
#include "client/shards/cluster.h"
#include "client/shards/reads.h"
#include "client/shards/write_progress.h"
#include "core/base/failure.h"

namespace tensorops::shards {

class Execution {
 public:
  // Replies are written into it, so streams that it leaves with calls in flight must not be used.
  Execution(Cluster& cluster, ShardStreams& streams, ShardedRequest request);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution();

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
  void StartWrite();
  absl::StatusOr<client::Reply> RunWithCurrentId(const CallDeadline& deadline,
                                                 client::OutputSink* sink);
  bool NoteRefusers(const Answers& answers);
  // Sends the refused shares to the tensors that have been replaced since the earlier try.
  absl::StatusOr<client::Reply> CompleteReplaced(const absl::Status& refusal,
                                                 const CallDeadline& deadline);
  Try TryOnce(const CallDeadline& deadline, client::OutputSink* sink);
  absl::StatusOr<client::Reply> Deliver(client::OutputSink* sink);
  // Reads the labels again after a stale try. Returns whether they have changed.
  absl::StatusOr<bool> Renew(const absl::Status& refusal, const CallDeadline& deadline);

  Cluster& cluster_;
  ShardStreams& streams_;
  ShardedRequest request_;
  const absl::StatusOr<StepKinds> kinds_;
  const Names names_;  // Of the tensors that it reads or updates.
  const bool writes_;
  bool has_our_id_ = false;
  absl::Status result_ =
      WithOutcome(WriteOutcome::kUnknown, absl::CancelledError(""));  // Until Run returns.
  bool may_repeat_ = true;

  Tables tables_;
  std::optional<Split> split_;
  std::optional<WriteProgress> progress_;  // For an update.
  // The shards that had seen the id with another share, each with the version that it wrote then.
  std::map<int, Version> refusers_;
  std::vector<size_t> wanted_;  // The reads that are outputs.
  ReadAssembler assembler_;
  std::optional<ConcurrentCalls> calls_;
};

}  // namespace tensorops::shards
