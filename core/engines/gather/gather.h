// The gather engine.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/index/addressing.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// The dense tensor that `addressing` describes, read from `table`. `fill_value` may be unset, for
// 0.
absl::StatusOr<Tensor> GatherFrom(const Tensor& table, const Addressing& addressing,
                                  const Tensor& fill_value, const Context& context);

}  // namespace tensorops
