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

// The two operations number their constraints alike, but for the one on padding.
absl::StatusOr<Window> CheckedWindow(const WindowAttributes& attributes, DimSpan shape,
                                     int padding_constraint);

}  // namespace tensorops
