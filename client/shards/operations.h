// Splits each operation on a sharded tensor, as a view, a read or an update. The step must have
// been checked already, except for what depends on its operands' values.
#pragma once

#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "client/shards/values.h"

namespace tensorops::shards {

// Returns the narrowed view; or a tensor of the fill value, for a dynamic_slice whose window is
// outside under kFill.
absl::StatusOr<std::variant<View, Tensor>> SplitViewStep(const Step& step, const View& view,
                                                         Values& values);

absl::StatusOr<ShardedRead> SplitReadStep(const Step& step, const View& view,
                                          const std::string& prefix, Values& values);

absl::StatusOr<ShardStepsList> SplitUpdateStep(const Step& step, const View& view, Values& values);

}  // namespace tensorops::shards
