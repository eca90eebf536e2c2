// Tensors that are split by rows over a fixed list of ordinary servers.
//
// The client and the gateway are both thin fronts over this. A request is checked and split
// (split.h), sent (flight.h) and stitched (reads.h) by an Execution.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/catalog.h"
#include "client/shards/connections.h"

namespace tensorops::shards {

// Thread-safe.
class Cluster {
 public:
  static absl::StatusOr<std::unique_ptr<Cluster>> Open(const client::ConnectOptions& options);

  Connections& connections() { return *connections_; }
  Catalog& catalog() { return catalog_; }

  // The request's own inputs are not looked at.
  absl::StatusOr<Plan> Infer(const ShardedRequest& request, std::vector<NamedType> inputs,
                             const client::CallOptions& options);

  // As in Catalog.
  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            const client::CallOptions& options);
  absl::StatusOr<bool> Delete(const Name& name, const RequestOptions& conditions,
                              const client::CallOptions& options);

  // The sharded tensors.
  absl::StatusOr<int64_t> CountTensors(const client::CallOptions& options);

 private:
  Cluster(std::unique_ptr<Connections> connections, absl::Duration settle_time)
      : connections_(std::move(connections)), catalog_(*connections_, settle_time) {}

  std::unique_ptr<Connections> connections_;
  Catalog catalog_;
};

}  // namespace tensorops::shards
