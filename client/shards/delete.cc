#include "client/shards/delete.h"

#include <utility>
#include <vector>

#include "client/shards/concurrent_calls.h"
#include "client/shards/write_progress.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

// Whether this id has finished the request, or has deleted an earlier tensor of that name. A shard
// refuses a read that carries an id which it has seen on a write.
absl::StatusOr<bool> WasDone(const Name& name, const RequestOptions& id,
                             const std::vector<ObservedLabel>& observed,
                             const Connections& connections, ShardStreams& streams,
                             const CallDeadline& deadline) {
  std::vector<ShardCall> probes;
  probes.reserve(connections.count());
  for (int shard = 0; shard < connections.count(); ++shard) {
    probes.push_back({.shard = shard, .program = {.outputs = {LabelName(name)}}, .options = id});
  }
  const bool absent = FirstLabel(observed) == nullptr;
  bool done = false;
  for (const auto& [shard, reply] : CallShards(streams, std::move(probes), deadline)) {
    if (CauseOf(reply.status()) == Cause::kRequestIdReused) {
      done |= absent || observed[shard].label.has_value();
    } else if (!reply.ok() && !absl::IsNotFound(reply.status())) {
      return WithContext(connections.NameOf(shard), reply.status());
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

absl::StatusOr<bool> Delete(const Name& name, const RequestOptions& options, bool first_try,
                            const Connections& connections, Catalog& catalog, ShardStreams& streams,
                            const CallDeadline& deadline) {
  ASSIGN_OR_RETURN(const std::vector<ObservedLabel> observed,
                   catalog.ReadSettledLabels(name, streams, deadline));
  WriteProgress progress(options.request_id, connections.count());
  // With the name in it, no other request's id can pass for an earlier try.
  const std::string id = absl::StrCat(progress.request_id(), "/delete/", name);
  if (!first_try) {
    ASSIGN_OR_RETURN(const bool done,
                     WasDone(name, {.request_id = id, .resent_after = options.resent_after},
                             observed, connections, streams, deadline));
    if (done) return true;
  }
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
