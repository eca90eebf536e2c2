// The window engine, for the built-in combiners.
#pragma once

#include "absl/status/statusor.h"
#include "core/kernels/context.h"
#include "core/kernels/reducer.h"
#include "core/kernels/window.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// One result for each window. `init_value`, if set, counts once in each.
absl::StatusOr<Tensor> ReduceWindows(const Tensor& operand, const Window& window,
                                     const Reducer& reducer, const Tensor& init_value,
                                     const Context& context);

}  // namespace tensorops
