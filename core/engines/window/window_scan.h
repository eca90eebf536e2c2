// The window engine, for work that must see a window's elements in row-major order. It runs across
// many windows at once, one tap at a time.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/engines/map/function.h"
#include "core/engines/rules.h"
#include "core/engines/window/window.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Folds each window of the inputs with `function`, starting from the init values.
absl::StatusOr<std::vector<Tensor>> FoldWindows(absl::Span<const Tensor> inputs,
                                                absl::Span<const Tensor> init_values,
                                                const Window& window, const Function& function,
                                                const Context& context);

// Returns, for each window, the row-major position of the element that `select` keeps, or -1 if the
// window is all padding.
absl::StatusOr<Tensor> SelectInWindows(const Tensor& operand, const Window& window, Select select,
                                       const Context& context);

}  // namespace tensorops
