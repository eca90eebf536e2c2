// The strided copy engine: copies, fills and converts tensors of any layout.
#pragma once

#include "absl/status/statusor.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Copies between tensors of one shape and any layouts, which must not overlap. If the dtypes
// differ, it converts by the rules of the convert operation.
absl::Status CopyInto(const Tensor& target, const Tensor& source, const Context& context = {});

// Sets every element to a rank-0 `value` of the same dtype, or to zero if `value` is unset.
absl::Status FillWith(const Tensor& target, const Tensor& value, const Context& context = {});

// Returns a row-major copy in a buffer of its own.
absl::StatusOr<Tensor> Clone(const Tensor& source, const Context& context = {});
absl::StatusOr<Tensor> CloneAs(Dtype dtype, const Tensor& source, const Context& context = {});

// Returns `source` itself if it is contiguous, or else a clone.
absl::StatusOr<Tensor> Contiguous(const Tensor& source, const Context& context = {});

}  // namespace tensorops
