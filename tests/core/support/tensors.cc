#include "tests/core/support/tensors.h"

#include <algorithm>
#include <cstdlib>

#include "core/tensor/memory_pool.h"

namespace tensorops::testing {
namespace {

std::byte* ElementAt(const Tensor& tensor, int64_t position) {
  std::byte* element = tensor.data();
  for (int d = tensor.rank() - 1; d >= 0; position /= tensor.shape()[d--]) {
    element += position % tensor.shape()[d] * tensor.byte_stride(d);
  }
  return element;
}

Tensor LayOut(const Array& array, const Layout& layout, int64_t buffer_elements) {
  const BufferPtr buffer = DefaultPool().Allocate(buffer_elements * SizeOf(array.dtype)).value();
  std::fill_n(buffer->data(), buffer->size(), std::byte{0xa5});
  Tensor tensor(array.dtype, layout, buffer);
  for (int64_t i = 0; i < std::ssize(array.values); ++i) {
    reference::Store(array.values[i], ElementAt(tensor, i));
  }
  return tensor;
}

bool RepeatsAlong(const Array& array, int64_t dim) {
  const int64_t step = ElementCount(reference::Part(array.shape, dim + 1));
  for (int64_t i = 0; i < std::ssize(array.values); ++i) {
    if (i / step % array.shape[dim] > 0 && (reference::IsNan(array.values[i]) ||
                                            !Identical(array.values[i], array.values[i - step]))) {
      return false;
    }
  }
  return true;
}

}  // namespace

Tensor ToTensor(const Array& array) {
  return LayOut(array, Layout::RowMajor(array.shape), std::ssize(array.values));
}

Tensor ToStridedTensor(const Array& array, Draw& draw) {
  Layout layout{array.shape, Dims(array.rank(), 0), draw.Int(0, 3)};
  int64_t last = layout.offset;
  Dims order = reference::Axes(array.rank());
  std::ranges::reverse(order);
  int64_t extent = 1;
  for (const int64_t d : draw.OneIn(3) ? draw.Shuffled(order) : order) {
    if (RepeatsAlong(array, d) && !draw.OneIn(4)) continue;
    const int64_t size = std::max<int64_t>(array.shape[d], 1);
    const int64_t stride = extent * draw.Among({1, 1, 1, 1, 2, 3});
    const bool reversed = draw.OneIn(6);
    layout.strides[d] = reversed ? -stride : stride;
    layout.offset += reversed ? (size - 1) * stride : 0;
    last += (size - 1) * stride;
    extent = size * stride + draw.Among({0, 0, 0, 1, 5});
  }
  // The buffer ends with the last element, so that a sanitizer sees any read past it.
  return LayOut(array, layout, last + 1);
}

Array ToArray(const Tensor& tensor) {
  Array array = Array::Filled(tensor.shape(), reference::Zero(tensor.dtype()));
  for (int64_t i = 0; i < std::ssize(array.values); ++i) {
    array.values[i] = reference::Load(tensor.dtype(), ElementAt(tensor, i));
  }
  return array;
}

bool Holds(const Tensor& tensor, const Array& array) {
  return tensor.type() == array.type() &&
         std::ranges::equal(ToArray(tensor).values, array.values, reference::Identical);
}

Array MakeArray(Dtype dtype, const Dims& shape, std::initializer_list<long double> values) {
  Array array = Array::Filled(shape, reference::Zero(dtype));
  if (values.size() != 0 && values.size() != array.values.size()) std::abort();
  std::transform(values.begin(), values.end(), array.values.begin(),
                 [&](long double value) { return reference::FromFloat(dtype, value); });
  return array;
}

}  // namespace tensorops::testing
