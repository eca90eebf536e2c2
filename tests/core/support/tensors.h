// Between the reference's arrays and the core's tensors.
#pragma once

#include <initializer_list>

#include "core/tensor/tensor.h"
#include "tests/core/support/draw.h"

namespace tensorops::testing {

// Row-major, and the whole of its buffer.
Tensor ToTensor(const Array& array);

// In a random layout: permuted, with gaps, reversed, and broadcast where the values allow it.
Tensor ToStridedTensor(const Array& array, Draw& draw);

Array ToArray(const Tensor& tensor);

// The values, converted to `dtype`; zeros if there are none.
Array MakeArray(Dtype dtype, const Dims& shape, std::initializer_list<long double> values = {});

inline Tensor MakeTensor(Dtype dtype, const Dims& shape,
                         std::initializer_list<long double> values = {}) {
  return ToTensor(MakeArray(dtype, shape, values));
}

}  // namespace tensorops::testing
