#include "client/shards/delete.h"

#include <utility>
#include <vector>

#include "client/shards/concurrent_calls.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

// Whether this id has finished the job, or has deleted an earlier tensor of that name. A shard
// refuses a read that carries an id which it has seen on a write.
absl::StatusOr<bool> WasDone(const Name& name, const std::string& id,
                             const std::vector<Sighting>& sightings, const Links& links,
                             Lanes& lanes, const Patience& patience) {
  std::vector<Call> probes;
  probes.reserve(links.count());
  for (int shard = 0; shard < links.count(); ++shard) {
    probes.push_back({.shard = shard, .program = {.outputs = {LabelName(name)}}, .request_id = id});
  }
  const bool absent = FirstLabel(sightings) == nullptr;
  bool done = false;
  for (const auto& [shard, reply] : Exchange(lanes, std::move(probes), patience)) {
    if (absl::IsInvalidArgument(reply.status())) {
      done |= absent || sightings[shard].label.has_value();
    } else if (!reply.ok() && !absl::IsNotFound(reply.status())) {
      return WithContext(links.NameOf(shard), reply.status());
    }
  }
  return done;
}

// A label outlasts its rows, so that what is left of a delete is still listed.
absl::Status RemovePart(const Name& name, const std::string& id, int shard, const Sighting& seen,
                        const Links& links, const client::CallOptions& options) {
  if (!seen.label) return absl::OkStatus();
  const Versions unchanged = {{LabelName(name), seen.version}};
  absl::Status status = links.Delete(shard, RowsName(name), "", unchanged, options);
  if (status.ok() || absl::IsNotFound(status)) {
    status = links.Delete(shard, LabelName(name), id, unchanged, options);
  }
  return absl::IsFailedPrecondition(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<bool> Delete(const Name& name, const std::string& request_id, const Links& links,
                            Catalog& catalog, Lanes& lanes, const Patience& patience) {
  ASSIGN_OR_RETURN(const std::vector<Sighting> sightings,
                   catalog.SurveySettled(name, lanes, patience));
  Tally tally(RequestIdOrNew(request_id), links.count());
  // With the name in it, no other request's id can pass for an earlier try.
  const std::string id = absl::StrCat(tally.request_id(), "/delete/", name);
  if (!request_id.empty()) {
    ASSIGN_OR_RETURN(const bool done, WasDone(name, id, sightings, links, lanes, patience));
    if (done) return true;
  }
  if (FirstLabel(sightings) == nullptr) {
    return absl::NotFoundError("there is no stored tensor " + Quoted(name));
  }
  tally.ExpectAll();
  // The first shard goes last, since its label is what keeps a create from taking the name.
  for (const bool first : {false, true}) {
    const std::vector<absl::Status> outcomes =
        links.OnEach(patience, [&](int shard, const client::CallOptions& options) {
          if ((shard == 0) != first) return absl::OkStatus();
          return RemovePart(name, id, shard, sightings[shard], links, options);
        });
    for (int shard = 0; shard < links.count(); ++shard) {
      if ((shard == 0) == first) tally.Note(shard, outcomes[shard]);
    }
    if (const absl::Status failure = links.FirstFailure(outcomes); !failure.ok()) {
      return tally.Explain(failure);
    }
  }
  return false;
}

}  // namespace tensorops::shards
