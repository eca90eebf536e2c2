// A backend that keeps nothing, and passes each request on to the shards.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/parallel/thread_pool.h"
#include "server/backend/backend.h"
#include "server/gateway/options.h"

namespace tensorops::server {

// It calls no shard before its first request. `pool` and `threads` must outlive it, and it its
// replies.
absl::StatusOr<std::unique_ptr<Backend>> OpenGateway(const GatewayOptions& options,
                                                     absl::Duration memory_wait, MemoryPool& pool,
                                                     ThreadPool& threads);

}  // namespace tensorops::server
