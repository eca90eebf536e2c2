// What append and resize share.
#pragma once

#include <cstdint>

#include "core/ops/frame.h"

namespace tensorops {

// Gives the frame's destination `rows` rows. The new ones are `tail`, or zeros if that is unset.
absl::Status ResizeDestination(Frame& frame, int64_t rows, const Tensor& tail);

}  // namespace tensorops
