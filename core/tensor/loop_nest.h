// Nested loops that step through several strided operands together.
#pragma once

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/tensor/layout.h"

namespace tensorops {

// A position, or a step, in each of up to three operands.
using Offsets = std::array<int64_t, 3>;

struct Axis {
  int64_t size = 1;
  Offsets strides = {};
  int kind = 0;  // Only axes of one kind merge.
};

// The outermost first.
using Axes = absl::InlinedVector<Axis, 6>;

// Adds an innermost axis. It is dropped if its size is 1, and merged if it continues the last one.
inline void AppendAxis(Axes& axes, const Axis& axis) {
  if (axis.size == 1) return;
  bool continues = !axes.empty() && axes.back().kind == axis.kind;
  for (size_t k = 0; continues && k < axis.strides.size(); ++k) {
    continues = axes.back().strides[k] == axis.strides[k] * axis.size;
  }
  if (continues) {
    axes.back() = {axes.back().size * axis.size, axis.strides, axis.kind};
  } else {
    axes.push_back(axis);
  }
}

// Removes the innermost axis and returns it, or one of size 1 if there is none.
inline Axis PopAxis(Axes& axes) {
  if (axes.empty()) return {};
  const Axis axis = axes.back();
  axes.pop_back();
  return axis;
}

inline int64_t PositionCount(absl::Span<const Axis> axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

// Visits the positions of non-empty axes in row-major order.
class Cursor {
 public:
  explicit Cursor(absl::Span<const Axis> axes, int64_t position = 0)
      : axes_(axes), coordinates_(axes.size()) {
    for (size_t d = axes.size(); d-- > 0 && position > 0; position /= axes[d].size) {
      Move(d, position % axes[d].size);
    }
  }

  const Offsets& offsets() const { return offsets_; }

  void Next() {
    for (size_t d = axes_.size(); d-- > 0;) {
      if (coordinates_[d] + 1 < axes_[d].size) return Move(d, 1);
      Move(d, -coordinates_[d]);
    }
  }

 private:
  void Move(size_t d, int64_t steps) {
    coordinates_[d] += steps;
    for (size_t k = 0; k < offsets_.size(); ++k) offsets_[k] += steps * axes_[d].strides[k];
  }

  absl::Span<const Axis> axes_;
  Dims coordinates_;
  Offsets offsets_ = {};
};

}  // namespace tensorops
