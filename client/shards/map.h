// Runs a map on each shard's rows. It has one result, and one sharded operand, whose shape the
// other operands broadcast to. They are sent with the request, each shard getting the rows that it
// needs.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/shards/values.h"

namespace tensorops::shards {

// `result` is the type of the map's result.
absl::StatusOr<ShardedRead> SplitMapRead(const Map& map, const TensorType& result,
                                         const std::string& prefix, Values& values);

// For a map whose result replaces its sharded operand, which is a whole stored tensor.
absl::StatusOr<ShardStepsList> SplitMapUpdate(const Map& map, const TensorType& result,
                                              Values& values);

}  // namespace tensorops::shards
