#include "client/shards/create.h"

#include <algorithm>
#include <utility>

#include "client/shards/concurrent_calls.h"
#include "client/shards/view.h"
#include "client/shards/write_progress.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

class Creator {
 public:
  Creator(const ShardedRequest& request, const Creation& creation, const Connections& connections,
          const Catalog& catalog, ShardStreams& streams, const CallDeadline& deadline)
      : request_(request),
        creation_(creation),
        connections_(connections),
        catalog_(catalog),
        streams_(streams),
        deadline_(deadline),
        progress_(request.options.request_id, connections.count()),
        label_{.count = connections.count(),
               .creation = Label::CreationOf(progress_.request_id()),
               .type = creation.type} {
    progress_.ExpectAll();
  }

  absl::StatusOr<client::Reply> Run() {
    ASSIGN_OR_RETURN(std::vector<ObservedLabel> observed, ReadLabels(connections_.count()));
    RETURN_IF_ERROR(CheckExisting(observed));
    if (observed[0].label && !request_.program.overwrite) RETURN_IF_ERROR(KeepKind());
    ASSIGN_OR_RETURN(const bool replayed, Claim());
    wrote_ = !replayed;
    for (bool claim_is_newer = !replayed;; claim_is_newer = false) {
      const absl::StatusOr<bool> finished = Spread(observed, claim_is_newer);
      if (!finished.ok()) return progress_.Explain(finished.status());
      if (*finished) return client::Reply{.replayed = !wrote_};
    }
  }

 private:
  absl::StatusOr<std::vector<ObservedLabel>> ReadLabels(int count) const {
    return catalog_.ReadLabels(creation_.name, count, streams_, deadline_);
  }

  // Shards are always told to overwrite, which would also choose the kind anew.
  absl::Status KeepKind() {
    const Name label = LabelName(creation_.name);
    ASSIGN_OR_RETURN(const std::vector<Listing> found,
                     connections_.List(0, label, "", 1, {deadline_.remaining()}));
    if (!found.empty() && found[0].name == label) ephemeral_ = found[0].ephemeral;
    return absl::OkStatus();
  }

  absl::Status NameIsTaken() const {
    return absl::FailedPreconditionError(
        absl::StrCat("if_versions: ", Quoted(creation_.name), " exists, but must be absent"));
  }

  absl::Status CheckExisting(const std::vector<ObservedLabel>& observed) const {
    const Label* existing = FirstLabel(observed);
    // A new name has no labels to show that the list is wrong, but any other tensor has.
    if (existing == nullptr) return catalog_.List("@", "", 1, streams_, deadline_).status();
    if (existing->creation == label_.creation) return absl::OkStatus();
    if (!request_.options.if_versions.empty()) {
      // The first shard knows whether this is a repeat, unless it has lost its part.
      if (observed[0].label) return absl::OkStatus();
      // Another creation may have reached it, and then the others, while they were being asked.
      ASSIGN_OR_RETURN(const std::vector<ObservedLabel> first, ReadLabels(1));
      return first[0].label ? absl::OkStatus() : catalog_.CheckWhole(creation_.name, observed);
    }
    const Program replace{.steps = {{Copy{"new"}, {creation_.name}}},
                          .overwrite = request_.program.overwrite,
                          .max_rank = request_.program.max_rank};
    const absl::Status status =
        CheckProgram(replace, {{"new", creation_.type}, {creation_.name, existing->type}}).status();
    return status.ok()
               ? status
               : WithStepContext(request_.program, request_.program.steps.size() - 1, status);
  }

  absl::StatusOr<ShardCall> CallFor(int shard) {
    const Range rows = RowsOf(creation_.type.shape, shard, connections_.count());
    ShardCall call{
        .shard = shard, .program = {.overwrite = true}, .options = {.ephemeral = ephemeral_}};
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
    std::vector<ShardCall> calls(1);
    ASSIGN_OR_RETURN(calls[0], CallFor(0));
    calls[0].options.request_id = progress_.request_id();
    calls[0].options.resent_after = request_.options.resent_after;
    if (!request_.options.if_versions.empty())
      calls[0].options.if_versions = {{LabelName(creation_.name), 0}};
    const Answers answers = CallShards(streams_, std::move(calls), deadline_);
    progress_.Note(answers);
    const absl::StatusOr<client::Reply>& reply = answers[0].reply;
    if (CauseOf(reply.status()) == Cause::kVersionConflict) return NameIsTaken();
    if (!reply.ok()) return progress_.Explain(FirstFailure(connections_, answers));
    for (const auto& [name, version] : reply->versions) {
      if (name == LabelName(creation_.name)) label_.first_version = version;
    }
    return reply->replayed;
  }

  // Sends the other shards their parts. False if a label changed meanwhile.
  absl::StatusOr<bool> Spread(std::vector<ObservedLabel>& observed, bool claim_is_newer) {
    if (!claim_is_newer) {
      ASSIGN_OR_RETURN(observed, ReadLabels(connections_.count()));
      ASSIGN_OR_RETURN(const std::vector<ObservedLabel> first, ReadLabels(1));
      // The tensor has been replaced or deleted since, which is as if this had finished first.
      if (first[0].version != label_.first_version) return true;
    }
    std::vector<std::vector<ShardCall>> rounds;
    for (int shard = 1; shard < connections_.count(); ++shard) {
      const auto& [label, version] = observed[shard];
      if (label && label->creation == label_.creation &&
          label->first_version == label_.first_version) {
        progress_.Note(shard, absl::OkStatus());
        continue;
      }
      if (rounds.empty() || request_.loads_in_order) rounds.emplace_back();
      ASSIGN_OR_RETURN(ShardCall call, CallFor(shard));
      call.options.if_versions = {{LabelName(creation_.name), version}};
      rounds.back().push_back(std::move(call));
    }
    for (std::vector<ShardCall>& calls : rounds) {
      const Answers answers = CallShards(streams_, std::move(calls), deadline_);
      progress_.Note(answers);
      wrote_ |=
          std::ranges::any_of(answers, [](const Answer& answer) { return answer.reply.ok(); });
      const absl::Status failure = FirstFailure(connections_, answers);
      if (CauseOf(failure) == Cause::kVersionConflict) return false;
      RETURN_IF_ERROR(failure);
    }
    return true;
  }

  const ShardedRequest& request_;
  const Creation& creation_;
  const Connections& connections_;
  const Catalog& catalog_;
  ShardStreams& streams_;
  const CallDeadline& deadline_;
  WriteProgress progress_;
  Label label_;
  bool ephemeral_ = request_.options.ephemeral;
  bool wrote_ = false;
};

}  // namespace

absl::StatusOr<client::Reply> Create(const ShardedRequest& request, const Creation& creation,
                                     const Connections& connections, Catalog& catalog,
                                     ShardStreams& streams, const CallDeadline& deadline) {
  absl::StatusOr<client::Reply> reply =
      Creator(request, creation, connections, catalog, streams, deadline).Run();
  catalog.Forget(creation.name);
  return reply;
}

}  // namespace tensorops::shards
