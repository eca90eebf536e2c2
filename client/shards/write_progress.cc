#include "client/shards/write_progress.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"

namespace tensorops::shards {

void WriteProgress::Note(const Answers& answers) {
  for (const auto& [shard, reply] : answers) Note(shard, reply.status());
}

void WriteProgress::Note(int shard, const absl::Status& status) {
  const Failure failure = FailureOf(status);
  State state = State::kMayHaveIt;
  if (status.ok() || failure.outcome == WriteOutcome::kApplied) state = State::kHasIt;
  if (failure.outcome == WriteOutcome::kNotApplied) state = State::kLacksIt;
  may_be_applied_ |= state != State::kLacksIt;
  // This try did nothing there, but the shard may have forgotten an earlier one.
  if (failure.cause == Cause::kRequestIdExpired) state = State::kMayHaveIt;
  server_time_ = std::max(server_time_, failure.server_time);
  states_[shard] = std::max(states_[shard], state);
}

bool WriteProgress::is_applied_somewhere() const {
  return std::ranges::max(states_) == State::kHasIt;
}

absl::Status WriteProgress::Explain(const absl::Status& failure) const {
  if (!may_be_applied_) {
    Failure details = FailureOf(failure);
    if (details.server_time) details.server_time = server_time_;
    return WithFailure(failure, details);
  }
  std::vector<std::string> clauses;
  for (const auto& [state, words] :
       {std::pair(State::kHasIt, "is on "), std::pair(State::kMayHaveIt, "may be on "),
        std::pair(State::kLacksIt, "is not on ")}) {
    std::vector<int> shards;
    for (int shard = 0; shard < std::ssize(states_); ++shard) {
      if (states_[shard] == state) shards.push_back(shard);
    }
    if (shards.empty()) continue;
    clauses.push_back(absl::StrCat(words, shards.size() == 1 ? "shard " : "shards ",
                                   absl::StrJoin(shards, ", ")));
  }
  const Cause cause = CauseOf(failure);
  std::string context = absl::StrCat("the write ", absl::StrJoin(clauses, " and "));
  if (cause != Cause::kRequestIdExpired) {
    absl::StrAppend(&context, "; send it again with request_id ", Quoted(request_id_),
                    " to complete it");
  }
  const bool gave_up = absl::IsDeadlineExceeded(failure) || absl::IsCancelled(failure);
  return WithFailure(
      {gave_up ? failure.code() : absl::StatusCode::kUnavailable,
       absl::StrCat(context, ": ", failure.message())},
      {.cause = cause, .outcome = WriteOutcome::kUnknown, .request_id = request_id_});
}

absl::Status ConcludeWrite(const absl::Status& status, bool has_our_id) {
  if (status.ok()) return status;
  const Failure failure = FailureOf(status);
  if (failure.outcome == WriteOutcome::kUnknown && !failure.request_id.empty()) return status;
  return WithOutcome(has_our_id ? WriteOutcome::kNotApplied : WriteOutcome::kNotExamined, status);
}

}  // namespace tensorops::shards
