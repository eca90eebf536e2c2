// Makes the shards' calls for reads, and puts their outputs together.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/concurrent_calls.h"
#include "client/shards/split.h"

namespace tensorops::shards {

// Returns an empty call that the shard runs only if its labels still have the versions in `tables`,
// that is, if no tensor has been deleted or created anew since.
ShardCall GuardedCall(int shard, const Tables& tables);

// Whether a GuardedCall failed because the shard's labels have changed, or because the shard has
// lost the rows.
bool IsStale(const absl::Status& status);

// Assembles the results of reads in memory. Each shard gets a single call, so that it answers all
// the reads from one state.
class ReadAssembler {
 public:
  // Returns the calls to make. The reads must outlive the assembler, and the assembler must outlive
  // the calls.
  absl::StatusOr<std::vector<ShardCall>> Add(absl::Span<const ShardedRead* const> reads,
                                             const Tables& tables, const Context& context);

  // Returns one result for each read. Every call must have succeeded.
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

// Whether the outputs that need no stitching are large enough to be passed on as they arrive,
// rather than held in memory.
bool IsWorthStreaming(const Split& split);

struct StreamResult {
  absl::Status status;
  bool stale = false;        // `status` is a shard's failure for which IsStale holds.
  bool interrupted = false;  // A shard restarted its answer, so the whole request must start over.
};

// Passes the outputs to `sink` as they arrive. To keep them in order, it asks one shard after
// another.
StreamResult StreamOutputs(const Split& split, const Tables& tables, client::OutputSink& sink,
                           const Connections& connections, ShardStreams& streams,
                           const CallDeadline& deadline, const Context& context);

}  // namespace tensorops::shards
