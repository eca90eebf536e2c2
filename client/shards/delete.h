// Removes a tensor from the shards.
//
// Each part goes only if its label is still the one that was seen, so a delete that races with a
// creation, or is sent again after one, leaves the later tensor whole.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/shards/catalog.h"

namespace tensorops::shards {

// Whether an earlier try had done it.
absl::StatusOr<bool> Delete(const Name& name, const RequestOptions& options,
                            const Connections& connections, Catalog& catalog, ShardStreams& streams,
                            const CallDeadline& deadline);

}  // namespace tensorops::shards
