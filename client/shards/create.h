// Stores a whole tensor on the shards.
//
// The first shard takes its part before the others, and so decides whether the name is free, and
// which of two racing creations is the later. Each other shard then takes its part only if its
// label has not changed since the first shard was seen to hold this creation. So racing creations
// end with one of them on every shard, and a retry goes on where the last try stopped.
#pragma once

#include "absl/status/statusor.h"
#include "client/shards/catalog.h"
#include "client/shards/split.h"

namespace tensorops::shards {

absl::StatusOr<client::Reply> Create(const ShardedRequest& request, const Creation& creation,
                                     const Connections& connections, Catalog& catalog,
                                     ShardStreams& streams, const CallDeadline& deadline);

}  // namespace tensorops::shards
