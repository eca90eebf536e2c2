#include "client/shards/execution.h"

#include <algorithm>
#include <utility>

#include "client/shards/create.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr int kMostTries = 8;

bool EndsWith(const absl::StatusOr<Roles>& roles, Role role) {
  return roles.ok() && !roles->empty() && roles->back() == role;
}

bool CallsShards(const Split& split) {
  return !split.update.empty() || std::ranges::any_of(split.outputs, [&](const auto& output) {
    return !split.reads[output.second].pieces.empty();
  });
}

}  // namespace

Execution::Execution(Cluster& cluster, Lanes& lanes, Job job)
    : cluster_(cluster),
      lanes_(lanes),
      job_(std::move(job)),
      roles_(RolesOf(job_)),
      names_(EndsWith(roles_, Role::kCreate) ? StoredNamesOf(job_.program).read_only
                                             : AllStoredNames(job_.program)) {
  if (EndsWith(roles_, Role::kUpdate)) {
    tally_.emplace(RequestIdOrNew(job_.request_id), cluster.links().count());
  }
}

bool Execution::SplitByMemory() {
  if (!roles_.ok() || names_.empty()) return false;
  tables_.clear();
  for (const Name& name : names_) {
    if (tables_.emplace_back(cluster_.catalog().Remembered(name)) == nullptr) return false;
  }
  if (SplitAfresh().ok() && CallsShards(*split_)) return true;
  split_.reset();
  return false;
}

absl::Status Execution::FetchTables(const Patience& patience) {
  split_.reset();
  tables_.clear();
  for (const Name& name : names_) {
    ASSIGN_OR_RETURN(TablePtr table, cluster_.catalog().Fetch(name, lanes_, patience));
    if (table != nullptr) tables_.push_back(std::move(table));
  }
  return absl::OkStatus();
}

absl::Status Execution::SplitAfresh() {
  ASSIGN_OR_RETURN(split_, SplitJob(job_, *roles_, tables_));
  return absl::OkStatus();
}

absl::Status Execution::Prepare(const Patience& patience) {
  RETURN_IF_ERROR(roles_.status());
  if (split_ || SplitByMemory()) return absl::OkStatus();
  RETURN_IF_ERROR(FetchTables(patience));
  return SplitAfresh();
}

bool Execution::StartAtOnce(absl::Duration timeout, bool has_sink) {
  return (split_ || SplitByMemory()) && !(has_sink && streams()) && Start(timeout).ok();
}

absl::Status Execution::Start(absl::Duration timeout) {
  wanted_.clear();
  for (const auto& [name, place] : split_->outputs) wanted_.push_back(place);
  std::ranges::sort(wanted_);
  wanted_.erase(std::unique(wanted_.begin(), wanted_.end()), wanted_.end());
  absl::InlinedVector<const Read*, 4> reads;
  for (const size_t place : wanted_) reads.push_back(&split_->reads[place]);
  gathering_ = {};
  ASSIGN_OR_RETURN(std::vector<Call> calls, gathering_.Add(reads, tables_, job_.context));
  for (Piece& piece : split_->update) {
    Call& call = calls.emplace_back(GuardedCall(piece.shard, tables_));
    call.program.steps = std::move(piece.steps);
    call.inputs = std::move(piece.inputs);
    call.request_id = RequestIdFor(piece.shard);
  }
  flight_.emplace(lanes_, std::move(calls), timeout);
  return absl::OkStatus();
}

std::string Execution::RequestIdFor(int shard) const {
  if (!completing_ || std::ranges::count(refusers_, shard) == 0) return tally_->request_id();
  return absl::StrCat(tally_->request_id(), "/", tables_[0]->creation);
}

// Only an id that the caller chose can have been used before. A share includes its labels'
// versions, so a refusal may also mean that those are out of date.
bool Execution::NoteRefusers(const Answers& answers) {
  if (!tally_ || job_.request_id.empty() || !may_repeat_ || completing_) return false;
  refusers_.clear();
  for (const auto& [shard, reply] : answers) {
    if (absl::IsInvalidArgument(reply.status())) refusers_.push_back(shard);
  }
  return !refusers_.empty();
}

absl::StatusOr<client::Reply> Execution::Deliver(client::OutputSink* sink) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, gathering_.Stitch());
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

Execution::Try Execution::TryOnce(const Patience& patience, client::OutputSink* sink) {
  const Links& links = cluster_.links();
  if (sink != nullptr && streams()) {
    Streamed streamed{.interrupted = true};
    for (int tries = 0; streamed.interrupted && tries < kMostTries; ++tries) {
      streamed = Stream(*split_, tables_, *sink, links, lanes_, patience, job_.context);
    }
    if (streamed.status.ok()) return {client::Reply()};
    return {streamed.status, streamed.stale};
  }
  if (!flight_) {
    if (absl::Status status = Start(patience.remaining()); !status.ok()) return {status};
  }
  const Answers answers = std::move(*flight_).Land(patience);
  flight_.reset();
  if (tally_) tally_->Note(answers);
  if (absl::Status failure = FirstFailure(links, answers); !failure.ok()) {
    return {failure, NoteRefusers(answers) || IsStale(failure)};
  }
  const bool replayed = !answers.empty() && std::ranges::all_of(answers, [](const Answer& answer) {
    return answer.reply->replayed;
  });
  return {replayed ? client::Reply{.replayed = true} : Deliver(sink)};
}

absl::Status Execution::Renew(const absl::Status& refusal, const Patience& patience) {
  if (!may_repeat_) {
    for (const Name& name : names_) cluster_.catalog().Forget(name);
    return RetryLater(absl::AbortedError(absl::StrCat(
        "a tensor was replaced while requests were in flight, so send this one again: ",
        refusal.message())));
  }
  const Tables old = tables_;
  RETURN_IF_ERROR(FetchTables(patience));
  const auto contents = [](const TablePtr& table) -> const Table& { return *table; };
  if (std::ranges::equal(old, tables_, {}, contents, contents)) {
    if (IsStale(refusal)) return Catalog::Incomplete(old[0]->name, refusal.message());
    completing_ = tally_->is_applied_somewhere();
    return completing_ ? SplitAfresh() : refusal;
  }
  if (tally_ && tally_->may_be_applied() &&
      !std::ranges::equal(old, tables_, {}, &Table::creation, &Table::creation)) {
    tally_.reset();
    return absl::AbortedError(absl::StrCat(
        Quoted(old[0]->name), " was replaced or deleted during the write, which is in none of the ",
        "new tensor's rows"));
  }
  return SplitAfresh();
}

absl::StatusOr<client::Reply> Execution::Run(const Patience& patience, client::OutputSink* sink) {
  RETURN_IF_ERROR(Prepare(patience));
  if (split_->creation) {
    return Create(job_, *split_->creation, cluster_.links(), cluster_.catalog(), lanes_, patience);
  }
  for (int tries = 1;; ++tries) {
    auto [reply, stale] = TryOnce(patience, sink);
    if (reply.ok()) return std::move(reply);
    const absl::Status failure =
        stale && tries < kMostTries ? Renew(reply.status(), patience) : reply.status();
    if (!failure.ok()) return tally_ ? tally_->Explain(failure) : failure;
  }
}

}  // namespace tensorops::shards
