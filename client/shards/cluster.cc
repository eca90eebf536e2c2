#include "client/shards/cluster.h"

#include <algorithm>
#include <utility>

#include "client/shards/delete.h"
#include "client/shards/split.h"
#include "client/shards/write_progress.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr absl::Duration kSettleTime = absl::Seconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Open(const client::ConnectOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connections> connections, Connections::Open(options));
  return std::unique_ptr<Cluster>(
      new Cluster(std::move(connections), std::min(kSettleTime, options.retry_time)));
}

absl::StatusOr<Plan> Cluster::Infer(const ShardedRequest& request, std::vector<NamedType> inputs,
                                    const client::CallOptions& options) {
  RETURN_IF_ERROR(StepKindsOf(request).status());
  const CallDeadline deadline(options);
  const BorrowedStreams streams = connections_->BorrowStreams();
  Tables tables;
  for (const Name& name : AllStoredNames(request.program)) {
    ASSIGN_OR_RETURN(TablePtr table, catalog_.Fetch(name, *streams, deadline));
    if (table != nullptr) tables.push_back(std::move(table));
  }
  return CheckOnWholeTensors(request.program, std::move(inputs), tables);
}

absl::StatusOr<std::vector<Listing>> Cluster::List(const Name& prefix, const Name& after, int count,
                                                   const client::CallOptions& options) {
  return catalog_.List(prefix, after, count, *connections_->BorrowStreams(), CallDeadline(options));
}

absl::StatusOr<bool> Cluster::Delete(const Name& name, const RequestOptions& conditions,
                                     const client::CallOptions& options) {
  RETURN_IF_ERROR(CheckStoredName("name", name));
  if (!conditions.if_versions.empty()) return RefuseVersions();
  const BorrowedStreams streams = connections_->BorrowStreams();
  const bool has_our_id = conditions.request_id.empty();
  RequestOptions with_id = conditions;
  const CallDeadline deadline(options);
  absl::StatusOr<bool> replayed;
  do {
    if (has_our_id) with_id.request_id = streams->ids().Next();
    replayed = shards::Delete(name, with_id, *connections_, catalog_, *streams, deadline);
    if (!replayed.ok()) replayed = ConcludeWrite(replayed.status(), has_our_id);
  } while (has_our_id && streams->ids().Resynchronize(replayed.status()));
  if (has_our_id) streams->ids().Finish(replayed.status());
  return replayed;
}

absl::StatusOr<int64_t> Cluster::CountTensors(const client::CallOptions& options) {
  const auto labels = connections_->List(0, LabelName(""), "", INT64_MAX, options);
  if (!labels.ok()) return WithContext(connections_->NameOf(0), labels.status());
  return std::ssize(*labels);
}

}  // namespace tensorops::shards
