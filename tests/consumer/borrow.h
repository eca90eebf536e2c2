// Lends a vector's memory to a tensor.
#pragma once

#include <vector>

#include "core/tensor/tensor.h"

template <typename T>
tensorops::Tensor Borrow(tensorops::Dtype dtype, std::vector<T>& values) {
  return {dtype, tensorops::Layout::RowMajor({std::ssize(values)}),
          tensorops::BorrowBuffer(values.data(), values.size() * sizeof(T))};
}
