#include "core/tensor/layout.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/status.h"

namespace tensorops {

std::string ToString(DimSpan dims) {
  constexpr size_t kMostShown = 64;
  return absl::StrCat("[", absl::StrJoin(dims.subspan(0, kMostShown), ", "),
                      dims.size() > kMostShown ? ", ...]" : "]");
}

std::string ToString(const TensorType& type) {
  return absl::StrCat(NameOf(type.dtype), ToString(type.shape));
}

absl::StatusOr<int64_t> ByteSize(Dtype dtype, DimSpan shape) {
  int64_t bytes = SizeOf(dtype);
  bool empty = false;
  for (size_t d = 0; d < shape.size(); ++d) {
    const int64_t size = shape[d];
    if (size < 0) return InvalidArgument("shape[", d, "] is ", size, ", but must be 0 or more");
    empty |= size == 0;
    if (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)) [[unlikely]] {
      return InvalidArgument("the size of ", NameOf(dtype), ToString(shape),
                             " does not fit in 64 bits");
    }
  }
  return empty ? 0 : bytes;
}

Layout Layout::RowMajor(DimSpan shape) {
  Layout layout;
  for (const int64_t size : shape) {
    layout.shape.push_back(size);
    layout.strides.push_back(0);
  }
  layout.SetRowMajorStrides();
  return layout;
}

void Layout::SetRowMajorStrides() {
  const DimSpan sizes = shape;
  int64_t* const steps = strides.data();
  int64_t stride = 1;
  for (size_t d = sizes.size(); d-- > 0;) {
    steps[d] = stride;
    stride *= std::max<int64_t>(sizes[d], 1);
  }
}

bool Layout::IsContiguous() const {
  int64_t count = 1;
  bool adjacent = true;
  for (int d = rank() - 1; d >= 0; --d) {
    adjacent &= shape[d] == 1 || strides[d] == count;
    count *= shape[d];
  }
  return adjacent || count == 0;
}

std::optional<Layout> Layout::Reshaped(DimSpan new_shape) const {
  Layout result = RowMajor(new_shape);
  result.offset = offset;
  if (IsContiguous()) return result;
  // Going from the innermost dimension out, old dimensions are merged while they are evenly spaced,
  // and new ones are split off the result. `left` counts the merged elements that remain.
  int64_t left = 1;
  int64_t stride = 1;
  int old = rank() - 1;
  for (int d = result.rank() - 1; d >= 0; --d) {
    for (; left % new_shape[d] != 0; --old) {
      if (shape[old] == 1) continue;
      if (left == 1) stride = strides[old];
      if (strides[old] != stride * left) return std::nullopt;
      left *= shape[old];
    }
    result.strides[d] = stride;
    left /= new_shape[d];
    if (left > 1) stride *= new_shape[d];
  }
  return result;
}

std::optional<Layout> Layout::BroadcastTo(DimSpan new_shape) const {
  Layout result{Dims(new_shape.begin(), new_shape.end()), Dims(new_shape.size(), 0), offset};
  for (int d = 0; d < rank(); ++d) {
    if (shape[d] == 1) continue;
    const int to = d + result.rank() - rank();
    if (to < 0 || shape[d] != new_shape[to]) return std::nullopt;
    result.strides[to] = strides[d];
  }
  return result;
}

void Layout::Narrow(int dim, int64_t start, int64_t size, int64_t step) {
  if (size > 0) offset += start * strides[dim];
  // A dimension of one element may have any step, so the product may overflow. The old stride is
  // then kept, as it is never used.
  if (int64_t stride = 0; !__builtin_mul_overflow(strides[dim], step, &stride) &&
                          (size > 1 || (stride > INT32_MIN && stride < INT32_MAX))) {
    strides[dim] = stride;
  }
  shape[dim] = size;
}

}  // namespace tensorops
