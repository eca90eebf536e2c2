// The strided box that subview reads and update_subview writes.
#pragma once

#include "absl/status/statusor.h"
#include "core/ops/frame.h"

namespace tensorops {

void AddOperands(Signature& signature, const ViewBox& box);

// The box, as a view of `operand`.
absl::StatusOr<Value> ViewOf(const Tensor& operand, const ViewBox& box, const Frame& frame);

}  // namespace tensorops
