#include "client/shards/delete.h"

#include <limits>
#include <utility>
#include <vector>

#include "client/shards/concurrent_calls.h"
#include "client/shards/write_progress.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

// Whether this id has finished the request, or has deleted an earlier tensor of that name. Each
// shard is sent a delete of a version that never exists, and looks the id up before it refuses.
// That also finds an id that is too old or too new before any rows are gone.
absl::StatusOr<bool> WasDone(const Name& name, RequestOptions probe,
                             const std::vector<ObservedLabel>& observed,
                             const Connections& connections, const CallDeadline& deadline) {
  probe.if_versions = {{LabelName(name), std::numeric_limits<Version>::max()}};
  const std::vector<absl::Status> refusals =
      connections.OnEach(deadline, [&](int shard, const client::CallOptions& call) {
        return connections.Delete(shard, LabelName(name), probe, call);
      });
  const bool absent = FirstLabel(observed) == nullptr;
  bool done = false;
  for (int shard = 0; shard < connections.count(); ++shard) {
    const absl::Status& refusal = refusals[shard];
    if (CauseOf(refusal) == Cause::kRequestIdReused) {
      done |= absent || observed[shard].label.has_value();
    } else if (!refusal.ok() && CauseOf(refusal) != Cause::kVersionConflict) {
      Failure failure = FailureOf(refusal);
      failure.outcome = WriteOutcome::kNotExamined;
      failure.request_id.clear();
      return WithContext(connections.NameOf(shard), WithFailure(refusal, failure));
    }
  }
  return done;
}

// A label outlasts its rows, so that what is left of a delete is still listed.
absl::Status RemovePart(const Name& name, const std::string& id, int shard,
                        const ObservedLabel& seen, const Connections& connections,
                        const client::CallOptions& options) {
  if (!seen.label) return absl::OkStatus();
  const Versions unchanged = {{LabelName(name), seen.version}};
  absl::Status status = connections.Delete(shard, RowsName(name), {"", unchanged}, options);
  if (status.ok() || absl::IsNotFound(status)) {
    // The rows are gone, so the delete has begun even if the label stays.
    status = WithOutcome(WriteOutcome::kUnknown,
                         connections.Delete(shard, LabelName(name), {id, unchanged}, options));
  }
  return CauseOf(status) == Cause::kVersionConflict ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<bool> Delete(const Name& name, const RequestOptions& options,
                            const Connections& connections, Catalog& catalog, ShardStreams& streams,
                            const CallDeadline& deadline) {
  ASSIGN_OR_RETURN(const std::vector<ObservedLabel> observed,
                   catalog.ReadSettledLabels(name, streams, deadline));
  WriteProgress progress(options.request_id, connections.count());
  // With the name in it, no other request's id can pass for an earlier try.
  const std::string id = absl::StrCat(progress.request_id(), "/delete/", name);
  ASSIGN_OR_RETURN(const bool done,
                   WasDone(name, {.request_id = id, .resent_after = options.resent_after}, observed,
                           connections, deadline));
  if (done) return true;
  if (FirstLabel(observed) == nullptr) {
    return absl::NotFoundError("there is no stored tensor " + Quoted(name));
  }
  progress.ExpectAll();
  // The first shard goes last, since its label is what keeps a create from taking the name.
  for (const bool first : {false, true}) {
    const std::vector<absl::Status> outcomes =
        connections.OnEach(deadline, [&](int shard, const client::CallOptions& call) {
          if ((shard == 0) != first) return absl::OkStatus();
          return RemovePart(name, id, shard, observed[shard], connections, call);
        });
    for (int shard = 0; shard < connections.count(); ++shard) {
      if ((shard == 0) == first) progress.Note(shard, outcomes[shard]);
    }
    if (const absl::Status failure = connections.FirstFailure(outcomes); !failure.ok()) {
      return progress.Explain(failure);
    }
  }
  return false;
}

}  // namespace tensorops::shards
