// The compact engine: keeps what a mask selects. It counts each chunk of the mask first, so that
// every chunk then knows where its elements go.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/index/addressing.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// A mask is bool or u8. These results' sizes depend on its values, so none is for a dry run.

// The operand's slices where `mask` is non-zero. Its dimensions from `axis` on match the mask's.
absl::StatusOr<Tensor> FilterBy(const Tensor& operand, const Tensor& mask, int axis,
                                const Context& context);

// The same slices, as a gather.
absl::StatusOr<Addressing> AtNonZeros(DimSpan table_shape, const Tensor& mask, int axis,
                                      const Context& context);

// The non-zeros' coordinates in row-major order: i64, n by rank.
absl::StatusOr<Tensor> NonZeroCoordinates(const Tensor& mask, const Context& context);

}  // namespace tensorops
