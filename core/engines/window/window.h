// The geometry of a sliding window. Padding and dilation holes exist only in this arithmetic.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/parallel/context.h"
#include "core/tensor/layout.h"

namespace tensorops {

// A tap is an element of the input, not padding or a hole, that a window reads. A segment is a set
// of evenly spaced outputs whose windows have equally many taps.
struct Segment {
  int64_t output = 0;
  int64_t output_step = 1;
  int64_t outputs = 1;
  int64_t input = 0;       // The first output's first tap.
  int64_t input_step = 0;  // From one output's first tap to the next one's.
  int64_t taps = 0;
  int64_t tap_step = 0;
};

struct WindowDim {
  int64_t size = 0;   // The input's size along this dimension.
  int64_t count = 0;  // The number of windows, which is the output's size.
  int64_t window = 1;
  int64_t stride = 1;
  int64_t base_dilation = 1;
  int64_t window_dilation = 1;
  int64_t padding_low = 0;

  // A Plain dimension has a window for each element, and so is kept. A Whole one has a single
  // window over all of it, and so is reduced away.
  static WindowDim Plain(int64_t size) { return {size, size}; }
  static WindowDim Whole(int64_t size) { return {size, 1, size > 0 ? size : 1}; }

  // Returns the same windows, without the positions that are padding in all of them.
  WindowDim Trimmed() const;

  // Visits segments that together cover `outputs`, in no particular order.
  void ForEachSegment(Range outputs, absl::FunctionRef<void(const Segment&)> visit) const;

  Segment At(int64_t output) const;

  bool IsPlain() const { return *this == Plain(size); }
  bool IsWhole() const { return *this == Whole(size); }

  friend bool operator==(const WindowDim&, const WindowDim&) = default;
};

using Window = absl::InlinedVector<WindowDim, 6>;

Dims OutputShape(const Window& window);

}  // namespace tensorops
