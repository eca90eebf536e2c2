// The Client whose tensors are split over shards.
#pragma once

#include <memory>

#include "client/cpp/client.h"

namespace tensorops::shards {

// Its pipelines differ in one way. A request that needs several rounds of calls (the first on a
// tensor, a create, a large download into a sink) runs once those before it have been answered, and
// Receive then returns only with its outcome.
absl::StatusOr<std::unique_ptr<client::Client>> ConnectToShards(
    const client::ConnectOptions& options);

}  // namespace tensorops::shards
