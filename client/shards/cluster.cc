#include "client/shards/cluster.h"

#include <algorithm>
#include <utility>

#include "client/shards/delete.h"
#include "client/shards/split.h"
#include "core/base/status.h"

namespace tensorops::shards {
namespace {

constexpr absl::Duration kSettleTime = absl::Seconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Open(const client::ConnectOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Links> links, Links::Open(options));
  return std::unique_ptr<Cluster>(
      new Cluster(std::move(links), std::min(kSettleTime, options.retry_time)));
}

absl::StatusOr<Plan> Cluster::Infer(const Job& job, std::vector<NamedType> inputs,
                                    const client::CallOptions& options) {
  RETURN_IF_ERROR(RolesOf(job).status());
  const Patience patience(options);
  const LentLanes lanes = links_->Lend();
  Tables tables;
  for (const Name& name : AllStoredNames(job.program)) {
    ASSIGN_OR_RETURN(TablePtr table, catalog_.Fetch(name, *lanes, patience));
    if (table != nullptr) tables.push_back(std::move(table));
  }
  return CheckWhole(job.program, std::move(inputs), tables);
}

absl::StatusOr<std::vector<Listing>> Cluster::List(const Name& prefix, const Name& after, int count,
                                                   const client::CallOptions& options) {
  return catalog_.List(prefix, after, count, *links_->Lend(), Patience(options));
}

absl::StatusOr<bool> Cluster::Delete(const Name& name, const std::string& request_id,
                                     const Versions& if_versions,
                                     const client::CallOptions& options) {
  RETURN_IF_ERROR(CheckStoredName("name", name));
  if (!if_versions.empty()) return RefuseVersions();
  return shards::Delete(name, request_id, *links_, catalog_, *links_->Lend(), Patience(options));
}

absl::StatusOr<int64_t> Cluster::CountTensors(const client::CallOptions& options) {
  const auto labels = links_->List(0, LabelName(""), "", INT64_MAX, options);
  if (!labels.ok()) return WithContext(links_->NameOf(0), labels.status());
  return std::ssize(*labels);
}

}  // namespace tensorops::shards
