// Each operation on a sharded tensor, as a view, a read or an update. The step has been checked,
// but for what depends on its operands' values.
#pragma once

#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "client/shards/values.h"

namespace tensorops::shards {

// A tensor, for a window that lies outside and is filled.
absl::StatusOr<std::variant<View, Tensor>> SplitViewStep(const Step& step, const View& view,
                                                         Values& values);

absl::StatusOr<ShardedRead> SplitReadStep(const Step& step, const View& view,
                                          const std::string& prefix, Values& values);

absl::StatusOr<ShardStepsList> SplitUpdateStep(const Step& step, const View& view, Values& values);

}  // namespace tensorops::shards
