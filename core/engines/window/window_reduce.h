// The window engine, for the built-in combiners.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/map/function.h"
#include "core/engines/map/reducer.h"
#include "core/engines/window/window.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Returns one result for each window. `init_value`, if set, is combined once into each. If there is
// a `function`, the reducer gets its one result in place of each element.
absl::StatusOr<Tensor> ReduceWindows(const Tensor& operand, const Window& window,
                                     const Reducer& reducer, const Tensor& init_value,
                                     const Context& context, const Function* function = nullptr);

}  // namespace tensorops
