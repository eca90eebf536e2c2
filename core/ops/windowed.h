// The window attributes that reduce_window and select_and_scatter share.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/window/window.h"
#include "core/tensor/layout.h"

namespace tensorops {

struct WindowAttributes {
  DimSpan window_dimensions;
  DimSpan window_strides;
  DimSpan base_dilations;
  DimSpan window_dilations;
  DimSpan padding_low;
  DimSpan padding_high;
};

// Checks the attributes, and returns their window over an operand of `shape`. StableHLO numbers the
// two operations' constraints alike, except for the one on padding.
absl::StatusOr<Window> CheckedWindow(const WindowAttributes& attributes, DimSpan shape,
                                     int padding_constraint);

}  // namespace tensorops
