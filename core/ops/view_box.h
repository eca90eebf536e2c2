// The strided box that subview reads and update_subview writes.
#pragma once

#include "absl/status/statusor.h"
#include "core/ops/frame.h"

namespace tensorops {

// Checks the box, and returns it as a view of `operand`.
absl::StatusOr<Value> ViewOf(const Tensor& operand, const Box& box, const Frame& frame);

}  // namespace tensorops
