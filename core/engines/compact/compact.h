// The compact engine: keeps the elements that a mask selects. It first counts the non-zeros in each
// chunk of the mask, so that threads can then write their chunks' elements independently.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/index/addressing.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// A mask is bool or u8. The size of each result below depends on the mask's values, so none of
// these functions may be called in a dry run.

// Returns the operand's slices where `mask` is non-zero. The operand's dimensions from `axis` on
// must match the mask's.
absl::StatusOr<Tensor> FilterBy(const Tensor& operand, const Tensor& mask, int axis,
                                const Context& context);

// Returns the addressing of a gather that reads the slices that FilterBy would keep.
absl::StatusOr<Addressing> AtNonZeros(DimSpan table_shape, const Tensor& mask, int axis,
                                      const Context& context);

// Returns the coordinates of the n non-zeros in row-major order, as i64[n, rank].
absl::StatusOr<Tensor> NonZeroCoordinates(const Tensor& mask, const Context& context);

}  // namespace tensorops
