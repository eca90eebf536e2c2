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

// The update, made to leave all its tensors but `target` as they are. Only a scatter has several.
Step OnlyInto(const Name& target, Step step) {
  auto* scatter = std::get_if<Scatter>(&step.operation);
  if (scatter == nullptr) return step;
  const auto kept = std::ranges::find(scatter->inputs, target) - scatter->inputs.begin();
  if (std::optional<Computation>& computation = scatter->update_rule.computation) {
    for (int64_t i = 0; i < std::ssize(computation->results); ++i) {
      if (i != kept) computation->results[i] = absl::StrCat("old", i);
    }
  } else {
    scatter->updates = {Name(scatter->updates[kept])};
    scatter->inputs = step.results = {target};
  }
  return step;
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
                                                 : AllStoredNames(request_.program)),
      writes_(EndsWith(kinds_, StepKind::kUpdate) || EndsWith(kinds_, StepKind::kCreate)),
      has_our_id_(writes_ && request_.options.request_id.empty()) {
  if (writes_) StartWrite();
}

Execution::~Execution() {
  if (has_our_id_) streams_.ids().Finish(result_);
}

void Execution::StartWrite() {
  if (has_our_id_) request_.options.request_id = streams_.ids().Next();
  if (!EndsWith(kinds_, StepKind::kUpdate)) return;
  progress_.emplace(request_.options.request_id, cluster_.connections().count());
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
  for (ShardSteps& part : split_->update) {
    ShardCall& call = calls.emplace_back(GuardedCall(part.shard, tables_));
    call.program.steps = std::move(part.steps);
    call.inputs = std::move(part.inputs);
    call.options.request_id = request_.options.request_id;
    call.options.resent_after = request_.options.resent_after;
  }
  calls_.emplace(streams_, std::move(calls), timeout);
  return absl::OkStatus();
}

// Only an id that the caller chose can have been used before. A share includes its labels'
// versions, so a refusal may also mean that those are out of date.
bool Execution::NoteRefusers(const Answers& answers) {
  refusers_.clear();
  if (!progress_ || has_our_id_ || !may_repeat_) return false;
  for (const auto& [shard, reply] : answers) {
    const Failure failure = FailureOf(reply.status());
    if (failure.cause == Cause::kRequestIdReused) {
      refusers_[shard] = failure.applied_version;
    } else if (!reply.ok()) {
      // The write cannot be completed now, whatever becomes of the refused shares.
      refusers_.clear();
      return false;
    }
  }
  return !refusers_.empty();
}

absl::StatusOr<client::Reply> Execution::CompleteReplaced(const absl::Status& refusal,
                                                          const CallDeadline& deadline) {
  // Every shard had the earlier try, so the write was whole before its tensors were replaced.
  if (!progress_->is_applied_somewhere()) return refusal;
  RETURN_IF_ERROR(SplitAfresh());
  bool any_replaced = false;
  for (const TablePtr& table : tables_) {
    std::vector<ShardCall> calls;
    for (const ShardSteps& share : split_->update) {
      const auto refuser = refusers_.find(share.shard);
      // A shard's versions only grow.
      if (refuser == refusers_.end() || table->label_versions[share.shard] < refuser->second)
        continue;
      ShardCall& call = calls.emplace_back(GuardedCall(share.shard, {table}));
      call.program.steps = {OnlyInto(RowsName(table->name), share.steps.back())};
      call.inputs = share.inputs;
      call.options.request_id = absl::StrCat(request_.options.request_id, "/", table->creation);
    }
    any_replaced |= !calls.empty();
    const Answers answers = CallShards(streams_, std::move(calls), deadline);
    progress_->Note(answers);
    RETURN_IF_ERROR(FirstFailure(cluster_.connections(), answers));
  }
  if (!any_replaced) return refusal;
  return client::Reply();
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

absl::StatusOr<bool> Execution::Renew(const absl::Status& refusal, const CallDeadline& deadline) {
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
    return false;
  }
  if (progress_ && progress_->may_be_applied() &&
      !std::ranges::equal(old, tables_, {}, &Table::creation, &Table::creation)) {
    // With several tensors, those that were not replaced have a part of the write.
    if (old.size() > 1)
      return absl::AbortedError("one of its tensors was replaced or deleted during the write");
    progress_.reset();
    return absl::AbortedError(absl::StrCat(
        Quoted(old[0]->name), " was replaced or deleted during the write, which is in none of the ",
        "new tensor's rows"));
  }
  RETURN_IF_ERROR(SplitAfresh());
  return true;
}

absl::StatusOr<client::Reply> Execution::RunWithCurrentId(const CallDeadline& deadline,
                                                          client::OutputSink* sink) {
  RETURN_IF_ERROR(Prepare(deadline));
  if (split_->creation) {
    return Create(request_, *split_->creation, cluster_.connections(), cluster_.catalog(), streams_,
                  deadline);
  }
  for (int tries = 1;; ++tries) {
    auto [reply, stale] = TryOnce(deadline, sink);
    if (!reply.ok() && stale && tries < kMostTries) {
      const absl::StatusOr<bool> changed = Renew(reply.status(), deadline);
      if (changed.value_or(false)) continue;
      reply = changed.ok() ? CompleteReplaced(reply.status(), deadline) : changed.status();
    }
    if (reply.ok() || !progress_) return std::move(reply);
    return progress_->Explain(reply.status());
  }
}

absl::StatusOr<client::Reply> Execution::Run(const CallDeadline& deadline,
                                             client::OutputSink* sink) {
  for (int tries = 1;; ++tries) {
    absl::StatusOr<client::Reply> reply = RunWithCurrentId(deadline, sink);
    if (!reply.ok()) reply = ConcludeWrite(reply.status(), has_our_id_ || !writes_);
    result_ = reply.status();
    if (!has_our_id_ || tries == kMostTries || !streams_.ids().Resynchronize(result_)) return reply;
    split_.reset();
    StartWrite();
  }
}

}  // namespace tensorops::shards
