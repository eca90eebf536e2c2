#include "client/shards/create.h"

#include <algorithm>
#include <utility>

#include "client/shards/concurrent_calls.h"
#include "client/shards/view.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

class Creator {
 public:
  Creator(const Job& job, const Creation& creation, const Links& links, const Catalog& catalog,
          Lanes& lanes, const Patience& patience)
      : job_(job),
        creation_(creation),
        links_(links),
        catalog_(catalog),
        lanes_(lanes),
        patience_(patience),
        tally_(RequestIdOrNew(job.request_id), links.count()),
        label_{.count = links.count(),
               .creation = Label::CreationOf(tally_.request_id()),
               .type = creation.type} {
    tally_.ExpectAll();
  }

  absl::StatusOr<client::Reply> Run() {
    ASSIGN_OR_RETURN(std::vector<Sighting> sightings, Survey(links_.count()));
    RETURN_IF_ERROR(CheckExisting(sightings));
    ASSIGN_OR_RETURN(const bool replayed, Claim());
    wrote_ = !replayed;
    for (bool claim_is_newer = !replayed;; claim_is_newer = false) {
      const absl::StatusOr<bool> finished = Spread(sightings, claim_is_newer);
      if (!finished.ok()) return tally_.Explain(finished.status());
      if (*finished) return client::Reply{.replayed = !wrote_};
    }
  }

 private:
  absl::StatusOr<std::vector<Sighting>> Survey(int count) const {
    return catalog_.Survey(creation_.name, count, lanes_, patience_);
  }

  absl::Status NameIsTaken() const {
    return absl::FailedPreconditionError(
        absl::StrCat("if_versions: ", Quoted(creation_.name), " exists, but must be absent"));
  }

  absl::Status CheckExisting(const std::vector<Sighting>& sightings) const {
    const Label* existing = FirstLabel(sightings);
    // A new name has no labels to show that the list is wrong, but any other tensor has.
    if (existing == nullptr) return catalog_.List("@", "", 1, lanes_, patience_).status();
    if (existing->creation == label_.creation) return absl::OkStatus();
    if (!job_.if_versions.empty()) {
      // The first shard knows whether this is a repeat, unless it has lost its part.
      if (sightings[0].label) return absl::OkStatus();
      // Another creation may have reached it, and then the others, while they were being asked.
      ASSIGN_OR_RETURN(const std::vector<Sighting> first, Survey(1));
      return first[0].label ? absl::OkStatus() : catalog_.CheckWhole(creation_.name, sightings);
    }
    const Program replace{.steps = {{Copy{"new"}, {creation_.name}}},
                          .overwrite = job_.program.overwrite,
                          .max_rank = job_.program.max_rank};
    const absl::Status status =
        CheckProgram(replace, {{"new", creation_.type}, {creation_.name, existing->type}}).status();
    return status.ok() ? status : InStep(job_.program, job_.program.steps.size() - 1, status);
  }

  absl::StatusOr<Call> CallFor(int shard) {
    const Range rows = RowsOf(creation_.type.shape, shard, links_.count());
    Call call{.shard = shard, .program = {.overwrite = true}, .ephemeral = job_.ephemeral};
    client::Input values = creation_.values;
    values.name = "values";
    if (creation_.fill) {
      Fill fill = *creation_.fill;
      fill.value = values.tensor ? values.name : "";
      fill.shape = SplitShape(fill.shape);
      fill.first_position += rows.begin * ElementCount(DimSpan(fill.shape).subspan(1));
      fill.shape[0] = rows.size();
      call.program.steps.push_back({std::move(fill), {RowsName(creation_.name)}});
    } else {
      const Tensor& whole = values.tensor;
      values.tensor =
          RowsIn(whole.rank() > 0 ? whole : whole.View({{1}, {1}, whole.layout().offset}), rows);
      call.program.steps.push_back({Copy{values.name}, {RowsName(creation_.name)}});
    }
    if (values.tensor) call.inputs.push_back(std::move(values));
    label_.shard = shard;
    ASSIGN_OR_RETURN(Tensor label, label_.Encode());
    call.inputs.push_back({"label", std::move(label)});
    call.program.steps.push_back({Copy{"label"}, {LabelName(creation_.name)}});
    return call;
  }

  // Whether an earlier try had made the claim.
  absl::StatusOr<bool> Claim() {
    std::vector<Call> calls(1);
    ASSIGN_OR_RETURN(calls[0], CallFor(0));
    calls[0].request_id = tally_.request_id();
    if (!job_.if_versions.empty()) calls[0].if_versions = {{LabelName(creation_.name), 0}};
    const Answers answers = Exchange(lanes_, std::move(calls), patience_);
    tally_.Note(answers);
    const absl::StatusOr<client::Reply>& reply = answers[0].reply;
    if (absl::IsFailedPrecondition(reply.status())) return NameIsTaken();
    if (!reply.ok()) return tally_.Explain(FirstFailure(links_, answers));
    for (const auto& [name, version] : reply->versions) {
      if (name == LabelName(creation_.name)) label_.first_version = version;
    }
    return reply->replayed;
  }

  // Sends the other shards their parts. False if a label changed meanwhile.
  absl::StatusOr<bool> Spread(std::vector<Sighting>& sightings, bool claim_is_newer) {
    if (!claim_is_newer) {
      ASSIGN_OR_RETURN(sightings, Survey(links_.count()));
      ASSIGN_OR_RETURN(const std::vector<Sighting> first, Survey(1));
      // The tensor has been replaced or deleted since, which is as if this had finished first.
      if (first[0].version != label_.first_version) return true;
    }
    std::vector<std::vector<Call>> flights;
    for (int shard = 1; shard < links_.count(); ++shard) {
      const auto& [label, version] = sightings[shard];
      if (label && label->creation == label_.creation &&
          label->first_version == label_.first_version) {
        tally_.Note(shard, absl::OkStatus());
        continue;
      }
      if (flights.empty() || job_.loads_in_order) flights.emplace_back();
      ASSIGN_OR_RETURN(Call call, CallFor(shard));
      call.if_versions = {{LabelName(creation_.name), version}};
      flights.back().push_back(std::move(call));
    }
    for (std::vector<Call>& calls : flights) {
      const Answers answers = Exchange(lanes_, std::move(calls), patience_);
      tally_.Note(answers);
      wrote_ |=
          std::ranges::any_of(answers, [](const Answer& answer) { return answer.reply.ok(); });
      const absl::Status failure = FirstFailure(links_, answers);
      if (absl::IsFailedPrecondition(failure)) return false;
      RETURN_IF_ERROR(failure);
    }
    return true;
  }

  const Job& job_;
  const Creation& creation_;
  const Links& links_;
  const Catalog& catalog_;
  Lanes& lanes_;
  const Patience& patience_;
  Tally tally_;
  Label label_;
  bool wrote_ = false;
};

}  // namespace

absl::StatusOr<client::Reply> Create(const Job& job, const Creation& creation, const Links& links,
                                     Catalog& catalog, Lanes& lanes, const Patience& patience) {
  absl::StatusOr<client::Reply> reply =
      Creator(job, creation, links, catalog, lanes, patience).Run();
  catalog.Forget(creation.name);
  return reply;
}

}  // namespace tensorops::shards
