// Positions here are along the dilated input, whose elements are at multiples of base_dilation.
#include "core/engines/window/window.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/tensor/element.h"

namespace tensorops {
namespace {

Int128 Floor(Int128 a, int64_t b) { return b == 1 ? a : (a - (a < 0 ? b - 1 : 0)) / b; }
Int128 Ceiling(Int128 a, int64_t b) { return -Floor(-a, b); }
Int128 Modulo(Int128 a, int64_t b) { return a - Floor(a, b) * b; }

// The x with a * x = 1 modulo m, by Euclid's algorithm.
Int128 Inverse(int64_t a, int64_t m) {
  Int128 x = 1;
  for (Int128 next = 0; m != 0; a = std::exchange(m, a % m))
    x = std::exchange(next, x - a / m * next);
  return x;
}

Int128 LastPosition(const WindowDim& dim) { return Int128{dim.size - 1} * dim.base_dilation; }
Int128 Reach(const WindowDim& dim) { return Int128{dim.window - 1} * dim.window_dilation; }

}  // namespace

WindowDim WindowDim::Trimmed() const {
  if (size > 0 && (IsPlain() || IsWhole())) return *this;
  WindowDim dim = *this;
  const Int128 last_start = Int128{count - 1} * stride - padding_low;
  const Int128 begin = std::max<Int128>(Ceiling(-last_start, window_dilation), 0);
  const Int128 end =
      std::min<Int128>(Floor(LastPosition(dim) + padding_low, window_dilation) + 1, window);
  if (begin >= end) return {.size = size, .count = count, .padding_low = count};
  dim.window = static_cast<int64_t>(end - begin);
  dim.padding_low = static_cast<int64_t>(padding_low - begin * window_dilation);
  if (dim.count == 1) dim.stride = 1;
  if (dim.window == 1) dim.window_dilation = 1;
  if (dim.size == 1) dim.base_dilation = 1;
  return dim;
}

Segment WindowDim::At(int64_t output) const {
  const Int128 start = Int128{output} * stride - padding_low;
  Int128 first = std::max<Int128>(Ceiling(-start, window_dilation), 0);
  const Int128 last =
      std::min<Int128>(Floor(LastPosition(*this) - start, window_dilation), window - 1);
  // With base dilation, every period-th position of the window falls on an element, or else none
  // does.
  const int64_t common = base_dilation == 1 ? 1 : std::gcd(window_dilation, base_dilation);
  const int64_t period = base_dilation / common;
  if (Modulo(start, common) != 0) return {output};
  if (period > 1) {
    const Int128 hit = Modulo(-start / common, period) * Inverse(window_dilation / common, period);
    first += Modulo(hit - first, period);
  }
  if (first > last) return {output};
  const auto taps = static_cast<int64_t>(Floor(last - first, period) + 1);
  return {.output = output,
          .input = static_cast<int64_t>(Floor(start + first * window_dilation, base_dilation)),
          .taps = taps,
          .tap_step = taps > 1 ? window_dilation / common : 0};
}

void WindowDim::ForEachSegment(Range outputs, absl::FunctionRef<void(const Segment&)> visit) const {
  if (IsWhole() && size > 1 && outputs.size() > 0) return visit({.taps = size, .tap_step = 1});
  int64_t next = outputs.begin;
  // Takes the outputs from `next` on whose windows start before `position`, and advances `next`.
  const auto starting_before = [&](Int128 position) {
    const Int128 end =
        std::clamp<Int128>(Ceiling(position + padding_low, stride), next, outputs.end);
    return Range{std::exchange(next, static_cast<int64_t>(end)), static_cast<int64_t>(end)};
  };
  const auto padding = [&](Range range) {
    if (range.size() > 0) visit({.output = range.begin, .outputs = range.size()});
  };
  const auto edge = [&](Range range) {
    for (int64_t output = range.begin; output < range.end; ++output) visit(At(output));
  };
  const auto interior = [&](Range range) {
    const int64_t common = base_dilation == 1 ? 1 : std::gcd(stride, base_dilation);
    const int64_t period = base_dilation / common;
    for (int64_t phase = 0; phase < std::min(period, range.size()); ++phase) {
      Segment segment = At(range.begin + phase);
      segment.outputs = CeilDiv(range.size() - phase, period);
      if (segment.outputs > 1) segment.output_step = period;
      if (segment.outputs > 1 && segment.taps > 0) segment.input_step = stride / common;
      visit(segment);
    }
  };
  padding(starting_before(-Reach(*this)));
  edge(starting_before(0));
  interior(starting_before(LastPosition(*this) - Reach(*this) + 1));
  edge(starting_before(LastPosition(*this) + 1));
  padding({next, outputs.end});
}

Dims OutputShape(const Window& window) {
  Dims shape;
  for (const WindowDim& dim : window) shape.push_back(dim.count);
  return shape;
}

}  // namespace tensorops
