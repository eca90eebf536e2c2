#include "client/shards/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "client/shards/concurrent_calls.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr size_t kMostRemembered = 16384;
constexpr absl::Duration kSettlePause = absl::Milliseconds(20);

// The tensor's name, from that of its rows or its label.
Name Unprefixed(const Name& name, const Name& prefix) { return "@" + name.substr(prefix.size()); }

}  // namespace

const Label* FirstLabel(const std::vector<ObservedLabel>& observed) {
  for (const ObservedLabel& seen : observed) {
    if (seen.label) return &*seen.label;
  }
  return nullptr;
}

absl::StatusOr<std::vector<ObservedLabel>> Catalog::ReadLabels(const Name& name, int count,
                                                               ShardStreams& streams,
                                                               const CallDeadline& deadline) const {
  std::vector<ShardCall> calls;
  calls.reserve(count);
  for (int shard = 0; shard < count; ++shard)
    calls.push_back({shard, {.outputs = {LabelName(name)}}});
  std::vector<ObservedLabel> observed(count);
  for (const auto& [shard, reply] : CallShards(streams, std::move(calls), deadline)) {
    if (absl::IsNotFound(reply.status())) continue;
    if (!reply.ok()) return WithContext(connections_.NameOf(shard), reply.status());
    std::optional<Label> label;
    if (reply->outputs.size() == 1 && reply->versions.size() == 1) {
      label = Label::Decode(reply->outputs[0].tensor);
    }
    if (!label) {
      return absl::DataLossError(absl::StrCat(connections_.NameOf(shard), ": ",
                                              Quoted(LabelName(name)),
                                              " is not a label that this version can read"));
    }
    if (label->shard != shard || label->count != connections_.count()) {
      return WithCause(
          Cause::kShardList,
          absl::FailedPreconditionError(absl::StrCat(
              connections_.NameOf(shard), " in this list of ", connections_.count(), " holds ",
              Quoted(name), " as shard ", label->shard, " of ", label->count,
              ": list the shards that it was created on, in the same order")));
    }
    observed[shard] = {std::move(label), reply->versions[0].second};
  }
  return observed;
}

absl::Status Catalog::Incomplete(const Name& name, absl::string_view why) {
  return RetryLater(WithCause(
      Cause::kIncompleteTensor,
      absl::FailedPreconditionError(absl::StrCat(
          Quoted(name), " is incomplete: ", why,
          ". That shard was emptied or replaced, or a create ",
          "or a delete has not finished: restore it, or overwrite or delete the tensor"))));
}

absl::Status Catalog::CheckWhole(const Name& name,
                                 const std::vector<ObservedLabel>& observed) const {
  const Label& first = *FirstLabel(observed);
  for (int shard = 0; shard < connections_.count(); ++shard) {
    const std::optional<Label>& label = observed[shard].label;
    if (!label) return Incomplete(name, connections_.NameOf(shard) + " has no part of it");
    if (label->creation != first.creation || label->type != first.type) {
      return Incomplete(name,
                        connections_.NameOf(shard) + " has a part of another tensor of that name");
    }
  }
  return absl::OkStatus();
}

TablePtr Catalog::Remembered(const Name& name) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto found = tables_.find(name);
  return found == tables_.end() ? nullptr : found->second;
}

void Catalog::Forget(const Name& name) {
  const absl::MutexLock lock(&mutex_);
  tables_.erase(name);
}

absl::StatusOr<std::vector<ObservedLabel>> Catalog::ReadSettledLabels(
    const Name& name, ShardStreams& streams, const CallDeadline& deadline) {
  const absl::Time give_up = absl::Now() + std::min(settle_time_, deadline.remaining() / 2);
  while (true) {
    ASSIGN_OR_RETURN(std::vector<ObservedLabel> observed,
                     ReadLabels(name, connections_.count(), streams, deadline));
    Forget(name);
    if (FirstLabel(observed) == nullptr || CheckWhole(name, observed).ok() ||
        absl::Now() + kSettlePause > give_up) {
      return observed;
    }
    absl::SleepFor(kSettlePause);
    RETURN_IF_ERROR(deadline.CheckInterrupt());
  }
}

absl::StatusOr<TablePtr> Catalog::Fetch(const Name& name, ShardStreams& streams,
                                        const CallDeadline& deadline) {
  ASSIGN_OR_RETURN(const std::vector<ObservedLabel> observed,
                   ReadSettledLabels(name, streams, deadline));
  const Label* label = FirstLabel(observed);
  if (label == nullptr) return nullptr;
  RETURN_IF_ERROR(CheckWhole(name, observed));
  auto table = std::make_shared<Table>(Table{name, label->type, label->creation});
  for (const ObservedLabel& seen : observed) table->label_versions.push_back(seen.version);
  const absl::MutexLock lock(&mutex_);
  if (tables_.size() == kMostRemembered) tables_.clear();
  return tables_[name] = std::move(table);
}

absl::StatusOr<std::vector<Listing>> Catalog::List(const Name& prefix, const Name& after, int count,
                                                   ShardStreams& streams,
                                                   const CallDeadline& deadline) const {
  std::vector<Listing> listings;
  for (Name last = after; std::ssize(listings) < count;) {
    const int wanted = count - static_cast<int>(listings.size());
    absl::Mutex mutex;
    std::map<Name, Listing> found;
    const auto list = [&](int shard, const client::CallOptions& options) -> absl::Status {
      for (const auto name_of : {LabelName, RowsName}) {
        ASSIGN_OR_RETURN(const std::vector<Listing> page,
                         connections_.List(shard, name_of(prefix), name_of(last), wanted, options));
        const absl::MutexLock lock(&mutex);
        for (const Listing& part : page) {
          Listing& whole = found[Unprefixed(part.name, name_of(""))];
          // No part's version ever comes back, and so neither does their sum.
          whole.version += part.version;
          whole.ephemeral |= part.ephemeral;
        }
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(connections_.FirstFailure(connections_.OnEach(deadline, list)));
    int seen = 0;
    for (auto entry = found.begin(); entry != found.end() && seen < wanted; ++entry, ++seen) {
      auto& [name, listing] = *entry;
      last = listing.name = name;
      ASSIGN_OR_RETURN(const std::vector<ObservedLabel> observed,
                       ReadLabels(name, connections_.count(), streams, deadline));
      const Label* label = FirstLabel(observed);
      if (label == nullptr) continue;
      listing.type = label->type;
      listings.push_back(std::move(listing));
    }
    if (seen < wanted) break;
  }
  return listings;
}

}  // namespace tensorops::shards
