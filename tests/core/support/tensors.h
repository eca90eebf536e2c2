// Conversions between the reference's arrays and the core's tensors.
#pragma once

#include <initializer_list>

#include "core/tensor/tensor.h"
#include "tests/core/support/draw.h"

namespace tensorops::testing {

// Returns a row-major tensor that fills its buffer.
Tensor ToTensor(const Array& array);

// Returns a tensor in a random layout: permuted, with gaps, reversed, and broadcast where the
// values allow it.
Tensor ToStridedTensor(const Array& array, Draw& draw);

Array ToArray(const Tensor& tensor);

// Whether the tensor has the array's type and bits. Any NaN is as good as another.
bool Holds(const Tensor& tensor, const Array& array);

// Returns an array of the values, converted to `dtype`, or of zeros if none are given.
Array MakeArray(Dtype dtype, const Dims& shape, std::initializer_list<long double> values = {});

inline Tensor MakeTensor(Dtype dtype, const Dims& shape,
                         std::initializer_list<long double> values = {}) {
  return ToTensor(MakeArray(dtype, shape, values));
}

}  // namespace tensorops::testing
