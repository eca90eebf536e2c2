// Splits the gathers and the scatters, once the core has lowered them to an Addressing.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/shards/view.h"
#include "core/engines/index/addressing.h"

namespace tensorops::shards {

// Both functions check the indices against the whole tensor, which must have a rank of at least 1
// and must not be empty.
absl::StatusOr<ShardedRead> SplitGather(const View& view, const Addressing& addressing,
                                        const Tensor& fill_value, const std::string& prefix,
                                        const Context& context);

// The tables must have one shape, and the updates must broadcast to the addressing's dense shape.
absl::StatusOr<ShardStepsList> SplitScatter(absl::Span<const View> tables,
                                            const Addressing& addressing,
                                            absl::Span<const Tensor> updates,
                                            const UpdateRule& rule, const Context& context);

}  // namespace tensorops::shards
