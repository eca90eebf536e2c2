// The gather engine: reads a table's elements at indices.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/index/addressing.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Returns the dense tensor that `addressing` describes, read from `table`. An unset `fill_value`
// stands for 0.
absl::StatusOr<Tensor> GatherFrom(const Tensor& table, const Addressing& addressing,
                                  const Tensor& fill_value, const Context& context);

}  // namespace tensorops
