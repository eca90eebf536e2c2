// Tensors that are split by rows over a fixed list of ordinary servers.
//
// The sharded client and the gateway are both thin layers over a Cluster. An Execution checks and
// splits a request (split.h), sends it (concurrent_calls.h), and puts the answers together
// (reads.h).
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/catalog.h"
#include "client/shards/connections.h"

namespace tensorops::shards {

// The connections to the shards, and the catalog of their tensors. Thread-safe.
class Cluster {
 public:
  static absl::StatusOr<std::unique_ptr<Cluster>> Open(const client::ConnectOptions& options);

  Connections& connections() { return *connections_; }
  Catalog& catalog() { return catalog_; }

  // Checks a request without running it. `inputs` gives the inputs' types; `request.inputs` is
  // ignored.
  absl::StatusOr<Plan> Infer(const ShardedRequest& request, std::vector<NamedType> inputs,
                             const client::CallOptions& options);

  // Lists up to `count` sharded tensors whose names start with `prefix` and come after `after`.
  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            const client::CallOptions& options);
  absl::StatusOr<bool> Delete(const Name& name, const RequestOptions& conditions,
                              const client::CallOptions& options);

  // Counts the sharded tensors, by their labels on the first shard.
  absl::StatusOr<int64_t> CountTensors(const client::CallOptions& options);

 private:
  Cluster(std::unique_ptr<Connections> connections, absl::Duration settle_time)
      : connections_(std::move(connections)), catalog_(*connections_, settle_time) {}

  std::unique_ptr<Connections> connections_;
  Catalog catalog_;
};

}  // namespace tensorops::shards
