// What StableHLO's gather and scatter have in common.
#pragma once

#include "core/kernels/addressing.h"
#include "core/ops/checks.h"

namespace tensorops {

// Between them, the three lists have an entry for each of the operand's dimensions.
absl::Status CheckCoverOperand(List window, List collapsed, List batching, int rank,
                               int constraint);

struct IndexVectors {
  absl::string_view field;
  const Tensor& indices;
  int64_t dim;

  int batch_rank() const { return indices.rank() - (dim < indices.rank() ? 1 : 0); }

  absl::Status CheckDim(int constraint) const;
  absl::Status CheckLength(List index_map, int constraint) const;
  // Five constraints in a row, from `first_constraint` on.
  absl::Status CheckBatching(List own, List operands, DimSpan operand_shape,
                             int first_constraint) const;
};

// The numbers that StableHLO's gather and scatter have in common.
struct DimensionNumbers {
  DimSpan window_dims;  // Of the dense tensor.
  DimSpan collapsed_dims;
  DimSpan operand_batching_dims;
  DimSpan indices_batching_dims;
  DimSpan index_map;
  int64_t index_vector_dim;
};

// For numbers that have been checked. Each window dimension gets the size 0.
Addressing FromDimensionNumbers(const DimensionNumbers& numbers, absl::string_view field,
                                const Tensor& indices, const IndexRule& rule);

}  // namespace tensorops
