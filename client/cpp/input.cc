#include "client/cpp/input.h"

#include <algorithm>

#include "core/engines/copy/copy.h"

namespace tensorops::client {

absl::StatusOr<Tensor> Load(const Input& input, const Tensor& part) {
  return input.load ? input.load(part) : Contiguous(part);
}

Tensor NextPart(const Tensor& tensor, int64_t done, int64_t max_elements) {
  Layout layout = tensor.layout();
  int64_t inner = tensor.element_count();
  // Fix outer dimensions until whole slices of the rest fit.
  for (int dim = 0; dim < layout.rank(); ++dim) {
    const int64_t size = layout.shape[dim];
    inner /= size;
    const int64_t start = done / inner % size;
    layout.Narrow(dim, start, std::clamp<int64_t>(max_elements / inner, 1, size - start));
    if (inner <= max_elements) break;
  }
  return tensor.View(layout);
}

}  // namespace tensorops::client
