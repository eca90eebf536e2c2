#include "client/shards/reads.h"

#include <algorithm>
#include <utility>

#include "client/shards/view.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr int64_t kMostHeldBytes = 4 << 20;

TensorType TypeOf(const ShardedRead& read, const ShardSteps& shard_steps) {
  TensorType type = read.joined;
  type.shape[0] = shard_steps.rows;
  return type;
}

absl::Status WrongAnswer() {
  return absl::DataLossError("its rows are not of the type that their label gives");
}

void AddToCall(const ShardSteps& shard_steps, ShardCall& call) {
  call.program.steps.append_range(shard_steps.steps);
  call.program.outputs.push_back(shard_steps.output);
  call.inputs.append_range(shard_steps.inputs);
}

// Implements StreamOutputs. It is the sink of each shard's call in turn, and forwards the bytes to
// the caller's sink.
class Streamer final : private client::OutputSink {
 public:
  Streamer(const Split& split, const Tables& tables, client::OutputSink& sink,
           const Connections& connections, ShardStreams& streams, const CallDeadline& deadline)
      : split_(split),
        tables_(tables),
        sink_(sink),
        connections_(connections),
        streams_(streams),
        deadline_(deadline) {}

  StreamResult Run(const Context& context) {
    for (const auto& [name, place] : split_.outputs) {
      const ShardedRead& read = split_.reads[place];
      result_.status = read.stitch ? ForwardStitched(read, context) : ForwardEachShard(read);
      if (!result_.status.ok()) break;
    }
    return result_;
  }

 private:
  absl::Status CallAndCheck(std::vector<ShardCall> calls) {
    absl::Status failure =
        FirstFailure(connections_, CallShards(streams_, std::move(calls), deadline_));
    RETURN_IF_ERROR(sink_status_);
    result_.stale = IsStale(failure);
    return failure;
  }

  absl::Status ForwardStitched(const ShardedRead& read, const Context& context) {
    ReadAssembler assembler;
    ASSIGN_OR_RETURN(std::vector<ShardCall> calls, assembler.Add({&read}, tables_, context));
    RETURN_IF_ERROR(CallAndCheck(std::move(calls)));
    ASSIGN_OR_RETURN(const std::vector<Tensor> results, assembler.Stitch());
    return Append({results[0].span<const std::byte>()});
  }

  absl::Status ForwardEachShard(const ShardedRead& read) {
    for (const ShardSteps& shard_steps : read.per_shard) {
      std::vector<ShardCall> calls = {GuardedCall(shard_steps.shard, tables_)};
      AddToCall(shard_steps, calls[0]);
      calls[0].sink = this;
      expected_ = TypeOf(read, shard_steps);
      shard_has_begun_ = false;
      RETURN_IF_ERROR(CallAndCheck(std::move(calls)));
    }
    return absl::OkStatus();
  }

  absl::Status Begin(absl::Span<const NamedType> outputs) override {
    if (outputs.size() != 1 || outputs[0].type != expected_) return WrongAnswer();
    result_.interrupted = std::exchange(shard_has_begun_, true);
    return result_.interrupted ? absl::UnavailableError("it was lost in the middle of its answer")
                               : absl::OkStatus();
  }

  // The caller's sink is begun only when the first bytes arrive, so that a request that fails
  // before then can be retried without the caller seeing it.
  absl::Status Append(const wire::Pieces& bytes) override {
    if (!std::exchange(sink_has_begun_, true)) sink_status_ = sink_.Begin(OutputTypes(split_));
    if (sink_status_.ok()) sink_status_ = sink_.Append(bytes);
    return sink_status_;
  }

  const Split& split_;
  const Tables& tables_;
  client::OutputSink& sink_;
  const Connections& connections_;
  ShardStreams& streams_;
  const CallDeadline& deadline_;

  StreamResult result_;
  absl::Status sink_status_;
  TensorType expected_;
  bool sink_has_begun_ = false;
  bool shard_has_begun_ = false;
};

}  // namespace

ShardCall GuardedCall(int shard, const Tables& tables) {
  ShardCall call{shard};
  for (const TablePtr& table : tables) {
    call.options.if_versions.emplace_back(LabelName(table->name), table->label_versions[shard]);
  }
  return call;
}

bool IsStale(const absl::Status& status) {
  const Cause cause = CauseOf(status);
  return cause == Cause::kVersionConflict || cause == Cause::kNoSuchTensor;
}

absl::Status ReadAssembler::Sink::Begin(absl::Span<const NamedType> outputs) {
  if (!std::ranges::equal(outputs, targets, {}, &NamedType::type, &Tensor::type)) {
    return WrongAnswer();
  }
  reader_ = {};
  for (const Tensor& target : targets) reader_.Add(target);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ShardCall>> ReadAssembler::Add(
    absl::Span<const ShardedRead* const> reads, const Tables& tables, const Context& context) {
  reads_.assign(reads.begin(), reads.end());
  sinks_.resize(tables.empty() ? 0 : tables[0]->shard_count());
  std::vector<ShardCall> calls;
  calls.reserve(sinks_.size());
  for (const ShardedRead* read : reads) {
    ASSIGN_OR_RETURN(joined_.emplace_back(), Tensor::Allocate(read->joined, *context.allocator));
    int64_t row = 0;
    for (const ShardSteps& shard_steps : read->per_shard) {
      Sink& sink = sinks_[shard_steps.shard];
      if (sink.targets.empty())
        calls.emplace_back(GuardedCall(shard_steps.shard, tables)).sink = &sink;
      AddToCall(shard_steps, *std::ranges::find(calls, shard_steps.shard, &ShardCall::shard));
      sink.targets.push_back(RowsIn(joined_.back(), {row, row + shard_steps.rows}));
      row += shard_steps.rows;
    }
  }
  return calls;
}

absl::StatusOr<std::vector<Tensor>> ReadAssembler::Stitch() {
  sinks_.clear();
  for (size_t i = 0; i < reads_.size(); ++i) {
    const ShardedRead& read = *reads_[i];
    ASSIGN_OR_RETURN(joined_[i], read.stitch ? read.stitch(joined_[i])
                                             : joined_[i].View(Layout::RowMajor(read.type.shape)));
  }
  return std::move(joined_);
}

std::vector<NamedType> OutputTypes(const Split& split) {
  std::vector<NamedType> types;
  types.reserve(split.outputs.size());
  for (const auto& [name, place] : split.outputs) types.push_back({name, split.reads[place].type});
  return types;
}

bool IsWorthStreaming(const Split& split) {
  int64_t room = kMostHeldBytes;
  for (const auto& [name, place] : split.outputs) {
    const ShardedRead& read = split.reads[place];
    if (!read.stitch) room -= ByteSize(read.type).value_or(0);
    if (room < 0) return true;
  }
  return false;
}

StreamResult StreamOutputs(const Split& split, const Tables& tables, client::OutputSink& sink,
                           const Connections& connections, ShardStreams& streams,
                           const CallDeadline& deadline, const Context& context) {
  return Streamer(split, tables, sink, connections, streams, deadline).Run(context);
}

}  // namespace tensorops::shards
