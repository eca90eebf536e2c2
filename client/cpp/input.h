// A tensor on its way to the server.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "core/ops/operations.h"
#include "core/tensor/tensor.h"

namespace tensorops::client {

struct Input {
  Name name;
  Tensor tensor;  // Of any layout.
  // Optional. Gives the contiguous values of a view of `tensor`, when their turn comes: the place
  // to read a file that does not fit in memory, or to report progress.
  std::function<absl::StatusOr<Tensor>(const Tensor& part)> load;
};

// The contiguous values of `part`, which is a view of `input.tensor`.
absl::StatusOr<Tensor> Load(const Input& input, const Tensor& part);

// A view of the elements that come next in row-major order, after the first `done`. It is not
// empty, and holds at most `max_elements`. `done` must be the total of the earlier parts.
Tensor NextPart(const Tensor& tensor, int64_t done, int64_t max_elements);

}  // namespace tensorops::client
