// A tensor as a plain list of scalars, and the index notation of the StableHLO specification.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/tensor/layout.h"
#include "tests/reference/scalar.h"

namespace tensorops::reference {

// Every index of a shape, in row-major order.
std::vector<Dims> IndexSpace(const Dims& shape);

bool InBounds(const Dims& index, const Dims& shape);

// The row-major position of an index, which must be in bounds, and the reverse.
int64_t PositionOf(const Dims& index, const Dims& shape);
Dims IndexAt(int64_t position, const Dims& shape);

// [0, 1, ..., rank - 1], less those in `except`.
Dims Axes(int64_t rank, const Dims& except = {});

// values[positions...].
Dims Pick(const Dims& values, const Dims& positions);

// values[begin:end].
Dims Part(const Dims& values, int64_t begin, int64_t end = INT64_MAX);

Dims Concatenate(Dims a, const Dims& b, const Dims& c = {});

// Returns `list` or, if it is empty, `rank` copies of the default `value`.
Dims OrDefault(const Dims& list, int64_t rank, int64_t value);

// Returns the axis counted from the start. A negative one counts from the end.
inline int64_t FromStart(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

struct Array {
  Dtype dtype = Dtype::kF32;
  Dims shape;
  std::vector<Scalar> values;  // Row-major.

  static Array Filled(const Dims& shape, const Scalar& value);

  int64_t rank() const { return std::ssize(shape); }
  TensorType type() const { return {dtype, shape}; }
  auto& operator[](this auto&& self, const Dims& index) {
    return self.values[PositionOf(index, self.shape)];
  }

  // The element that NumPy's broadcasting puts at `index` of a larger shape.
  const Scalar& Broadcast(const Dims& index) const;
};

// "i32[2] {3, 4}". A long array is cut short.
std::string ToString(const Array& array);

}  // namespace tensorops::reference
