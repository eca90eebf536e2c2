// What the indexed operations share: the ways to build an Addressing, and the checks before an
// engine is called.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/index/addressing.h"
#include "core/ops/frame.h"

namespace tensorops {

// Addresses whole slices along one axis, for take and put.
absl::StatusOr<Addressing> AlongAxis(const Layout& operand, const Tensor& indices, int64_t axis,
                                     const IndexRule& rule);

// Addresses single elements along one dimension, for dense_gather and dense_scatter.
absl::StatusOr<Addressing> AlongDim(const Tensor& input, const Tensor& index, int64_t dim,
                                    const IndexRule& rule);

// Addresses single elements at row-major positions.
Addressing AtPositions(absl::string_view field, const Tensor& indices, const IndexRule& rule);

// Addresses one window of `shape`, at a start that has an entry for each dimension.
Addressing AtStart(const Tensor& start_indices, DimSpan shape, const IndexRule& rule);

// These check the indices' dtype, the index rule, and the dtype of the fill value or the updates.
absl::StatusOr<Tensor> CheckAndGather(const Tensor& operand, const Addressing& addressing,
                                      const Tensor& fill_value, const Frame& frame);
absl::Status CheckScatterIndices(const Addressing& addressing);

// `updates` is broadcast to the dense shape.
absl::Status CheckAndScatter(const Destination& target, absl::string_view field,
                             const Tensor& updates, const Addressing& addressing,
                             const UpdateRule& rule, const Context& context,
                             const Tensor& init_value = {});

}  // namespace tensorops
