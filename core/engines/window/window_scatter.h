// Selection with the window engine, followed by a scatter to the selected places.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/map/reducer.h"
#include "core/engines/window/window.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Returns a tensor of the operand's type that starts as `init_value`, or as the reducer's identity.
// Each window's value in `source` is combined into the place that `select` keeps, in the windows'
// row-major order.
absl::StatusOr<Tensor> SelectAndScatterWindows(const Tensor& operand, const Tensor& source,
                                               const Tensor& init_value, const Window& window,
                                               Select select, const Reducer& reducer,
                                               const Context& context);

}  // namespace tensorops
