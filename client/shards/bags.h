// Splits `bag`: each shard reduces its own rows of each bag, and the client reduces those results.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/shards/view.h"
#include "core/engines/gather/bag.h"

namespace tensorops::shards {

// The view must not be empty, and the indices and offsets must have been checked.
absl::StatusOr<ShardedRead> SplitBags(const View& view, const Bags& bags, Combiner combiner,
                                      const std::string& prefix, const Context& context);

}  // namespace tensorops::shards
