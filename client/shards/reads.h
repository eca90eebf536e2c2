// Fetches the pieces of reads, and puts the outputs together.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/concurrent_calls.h"
#include "client/shards/split.h"

namespace tensorops::shards {

// A call that runs only if the shard's labels are those that `tables` were read from.
ShardCall GuardedCall(int shard, const Tables& tables);

// Whether a shard refused a call for that reason, or has lost the rows.
bool IsStale(const absl::Status& status);

// Reads whose results are held whole. Each shard gets one call, and so answers all from one state.
class ReadAssembler {
 public:
  // The reads must outlive it, and it the calls.
  absl::StatusOr<std::vector<ShardCall>> Add(absl::Span<const ShardedRead* const> reads,
                                             const Tables& tables, const Context& context);

  // One for each read, once every call has succeeded.
  absl::StatusOr<std::vector<Tensor>> Stitch();

 private:
  // Puts a shard's outputs straight into their places.
  class Sink final : public client::OutputSink {
   public:
    absl::Status Begin(absl::Span<const NamedType> outputs) override;
    absl::Status Append(const wire::Pieces& bytes) override { return reader_.Append(bytes); }

    absl::InlinedVector<Tensor, 1> targets;

   private:
    wire::PayloadReader reader_;
  };

  absl::InlinedVector<const ShardedRead*, 1> reads_;
  std::vector<Tensor> joined_;
  std::vector<Sink> sinks_;  // By shard.
};

std::vector<NamedType> OutputTypes(const Split& split);

// Whether the outputs are large, and some can be passed on as they come.
bool IsWorthStreaming(const Split& split);

struct StreamResult {
  absl::Status status;
  bool stale = false;        // The failure is a shard's, and IsStale.
  bool interrupted = false;  // A shard began its answer again, so the whole must start over.
};

// Gives the outputs to `sink` in order, and so asks one shard after another.
StreamResult StreamOutputs(const Split& split, const Tables& tables, client::OutputSink& sink,
                           const Connections& connections, ShardStreams& streams,
                           const CallDeadline& deadline, const Context& context);

}  // namespace tensorops::shards
