// Shapes, and where a tensor's elements lie in its buffer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/dtype.h"

namespace tensorops {

using Dims = absl::InlinedVector<int64_t, 6>;
using DimSpan = absl::Span<const int64_t>;

// Formats as "[2, 3]". A very long list is cut short.
std::string ToString(DimSpan dims);

// It does not check for overflow, so the shape must be one that ByteSize accepts.
inline int64_t ElementCount(DimSpan shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

struct TensorType {
  Dtype dtype = Dtype::kF32;
  Dims shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

// Formats as "f32[2, 3]".
std::string ToString(const TensorType& type);

// INVALID_ARGUMENT for a negative size, or if the non-zero sizes come to 2^63 bytes or more.
absl::StatusOr<int64_t> ByteSize(Dtype dtype, DimSpan shape);
inline absl::StatusOr<int64_t> ByteSize(const TensorType& type) {
  return ByteSize(type.dtype, type.shape);
}

// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout RowMajor(DimSpan shape);

  // Makes the strides row-major, and keeps the shape and the offset.
  void SetRowMajorStrides();

  int rank() const { return static_cast<int>(shape.size()); }

  // Whether the elements are adjacent and in row-major order, at any offset.
  bool IsContiguous() const;

  // The same elements in another shape of the same count, if strides can express that.
  std::optional<Layout> Reshaped(DimSpan new_shape) const;

  // Repeats the elements as NumPy's broadcasting does, if the shapes allow it.
  std::optional<Layout> BroadcastTo(DimSpan new_shape) const;

  // Narrows one dimension to `size` elements from `start`, `step` apart. They must lie inside.
  void Narrow(int dim, int64_t start, int64_t size, int64_t step = 1);

  friend bool operator==(const Layout&, const Layout&) = default;
};

}  // namespace tensorops
