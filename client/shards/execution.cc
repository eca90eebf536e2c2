#include "client/shards/execution.h"

#include <algorithm>
#include <utility>

#include "client/shards/create.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr int kMostTries = 8;

bool EndsWith(const absl::StatusOr<StepKinds>& kinds, StepKind kind) {
  return kinds.ok() && !kinds->empty() && kinds->back() == kind;
}

bool CallsShards(const Split& split) {
  return !split.update.empty() || std::ranges::any_of(split.outputs, [&](const auto& output) {
    return !split.reads[output.second].per_shard.empty();
  });
}

}  // namespace

Execution::Execution(Cluster& cluster, ShardStreams& streams, ShardedRequest request)
    : cluster_(cluster),
      streams_(streams),
      request_(std::move(request)),
      kinds_(StepKindsOf(request_)),
      names_(EndsWith(kinds_, StepKind::kCreate) ? StoredNamesOf(request_.program).read_only
                                                 : AllStoredNames(request_.program)) {
  if (EndsWith(kinds_, StepKind::kUpdate)) {
    progress_.emplace(RequestIdOrNew(request_.options.request_id), cluster.connections().count());
  }
}

bool Execution::SplitByMemory() {
  if (!kinds_.ok() || names_.empty()) return false;
  tables_.clear();
  for (const Name& name : names_) {
    if (tables_.emplace_back(cluster_.catalog().Remembered(name)) == nullptr) return false;
  }
  if (SplitAfresh().ok() && CallsShards(*split_)) return true;
  split_.reset();
  return false;
}

absl::Status Execution::FetchTables(const CallDeadline& deadline) {
  split_.reset();
  tables_.clear();
  for (const Name& name : names_) {
    ASSIGN_OR_RETURN(TablePtr table, cluster_.catalog().Fetch(name, streams_, deadline));
    if (table != nullptr) tables_.push_back(std::move(table));
  }
  return absl::OkStatus();
}

absl::Status Execution::SplitAfresh() {
  ASSIGN_OR_RETURN(split_, SplitRequest(request_, *kinds_, tables_));
  return absl::OkStatus();
}

absl::Status Execution::Prepare(const CallDeadline& deadline) {
  RETURN_IF_ERROR(kinds_.status());
  if (split_ || SplitByMemory()) return absl::OkStatus();
  RETURN_IF_ERROR(FetchTables(deadline));
  return SplitAfresh();
}

bool Execution::StartAtOnce(absl::Duration timeout, bool has_sink) {
  return (split_ || SplitByMemory()) && !(has_sink && streams_outputs()) && Start(timeout).ok();
}

absl::Status Execution::Start(absl::Duration timeout) {
  wanted_.clear();
  for (const auto& [name, place] : split_->outputs) wanted_.push_back(place);
  std::ranges::sort(wanted_);
  wanted_.erase(std::unique(wanted_.begin(), wanted_.end()), wanted_.end());
  absl::InlinedVector<const ShardedRead*, 4> reads;
  for (const size_t place : wanted_) reads.push_back(&split_->reads[place]);
  assembler_ = {};
  ASSIGN_OR_RETURN(std::vector<ShardCall> calls, assembler_.Add(reads, tables_, request_.context));
  for (ShardSteps& piece : split_->update) {
    ShardCall& call = calls.emplace_back(GuardedCall(piece.shard, tables_));
    call.program.steps = std::move(piece.steps);
    call.inputs = std::move(piece.inputs);
    call.options.request_id = RequestIdFor(piece.shard);
  }
  calls_.emplace(streams_, std::move(calls), timeout);
  return absl::OkStatus();
}

std::string Execution::RequestIdFor(int shard) const {
  if (!completing_ || std::ranges::count(refusers_, shard) == 0) return progress_->request_id();
  return absl::StrCat(progress_->request_id(), "/", tables_[0]->creation);
}

// Only an id that the caller chose can have been used before. A share includes its labels'
// versions, so a refusal may also mean that those are out of date.
bool Execution::NoteRefusers(const Answers& answers) {
  if (!progress_ || request_.options.request_id.empty() || !may_repeat_ || completing_)
    return false;
  refusers_.clear();
  for (const auto& [shard, reply] : answers) {
    if (absl::IsInvalidArgument(reply.status())) refusers_.push_back(shard);
  }
  return !refusers_.empty();
}

absl::StatusOr<client::Reply> Execution::Deliver(client::OutputSink* sink) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, assembler_.Stitch());
  client::Reply reply;
  if (sink != nullptr) RETURN_IF_ERROR(sink->Begin(OutputTypes(*split_)));
  for (const auto& [name, place] : split_->outputs) {
    const Tensor& result = results[std::ranges::lower_bound(wanted_, place) - wanted_.begin()];
    if (sink == nullptr) {
      reply.outputs.push_back({name, result});
    } else if (result.element_count() > 0) {
      RETURN_IF_ERROR(sink->Append({result.span<const std::byte>()}));
    }
  }
  return reply;
}

Execution::Try Execution::TryOnce(const CallDeadline& deadline, client::OutputSink* sink) {
  const Connections& connections = cluster_.connections();
  if (sink != nullptr && streams_outputs()) {
    StreamResult streamed{.interrupted = true};
    for (int tries = 0; streamed.interrupted && tries < kMostTries; ++tries) {
      streamed =
          StreamOutputs(*split_, tables_, *sink, connections, streams_, deadline, request_.context);
    }
    if (streamed.status.ok()) return {client::Reply()};
    return {streamed.status, streamed.stale};
  }
  if (!calls_) {
    if (absl::Status status = Start(deadline.remaining()); !status.ok()) return {status};
  }
  const Answers answers = std::move(*calls_).Finish(deadline);
  calls_.reset();
  if (progress_) progress_->Note(answers);
  if (absl::Status failure = FirstFailure(connections, answers); !failure.ok()) {
    return {failure, NoteRefusers(answers) || IsStale(failure)};
  }
  const bool replayed = !answers.empty() && std::ranges::all_of(answers, [](const Answer& answer) {
    return answer.reply->replayed;
  });
  return {replayed ? client::Reply{.replayed = true} : Deliver(sink)};
}

absl::Status Execution::Renew(const absl::Status& refusal, const CallDeadline& deadline) {
  if (!may_repeat_) {
    for (const Name& name : names_) cluster_.catalog().Forget(name);
    return RetryLater(absl::AbortedError(absl::StrCat(
        "a tensor was replaced while requests were in flight, so send this one again: ",
        refusal.message())));
  }
  const Tables old = tables_;
  RETURN_IF_ERROR(FetchTables(deadline));
  const auto contents = [](const TablePtr& table) -> const Table& { return *table; };
  if (std::ranges::equal(old, tables_, {}, contents, contents)) {
    if (IsStale(refusal)) return Catalog::Incomplete(old[0]->name, refusal.message());
    completing_ = progress_->is_applied_somewhere();
    return completing_ ? SplitAfresh() : refusal;
  }
  if (progress_ && progress_->may_be_applied() &&
      !std::ranges::equal(old, tables_, {}, &Table::creation, &Table::creation)) {
    progress_.reset();
    return absl::AbortedError(absl::StrCat(
        Quoted(old[0]->name), " was replaced or deleted during the write, which is in none of the ",
        "new tensor's rows"));
  }
  return SplitAfresh();
}

absl::StatusOr<client::Reply> Execution::Run(const CallDeadline& deadline,
                                             client::OutputSink* sink) {
  RETURN_IF_ERROR(Prepare(deadline));
  if (split_->creation) {
    return Create(request_, *split_->creation, cluster_.connections(), cluster_.catalog(), streams_,
                  deadline);
  }
  for (int tries = 1;; ++tries) {
    auto [reply, stale] = TryOnce(deadline, sink);
    if (reply.ok()) return std::move(reply);
    const absl::Status failure =
        stale && tries < kMostTries ? Renew(reply.status(), deadline) : reply.status();
    if (!failure.ok()) return progress_ ? progress_->Explain(failure) : failure;
  }
}

}  // namespace tensorops::shards
