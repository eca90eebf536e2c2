// What StableHLO's gather and scatter have in common.
#pragma once

#include "core/engines/index/addressing.h"
#include "core/ops/checks.h"
#include "core/ops/operations.h"

namespace tensorops {

// Checks that the three lists together have one entry for each of the operand's dimensions.
absl::Status CheckCoverOperand(ListAttribute window, ListAttribute collapsed,
                               ListAttribute batching, int rank, int constraint);

struct IndexVectors {
  absl::string_view field;
  const Tensor& indices;
  int64_t dim;

  int batch_rank() const { return indices.rank() - (dim < indices.rank() ? 1 : 0); }

  absl::Status CheckDim(int constraint) const;
  absl::Status CheckLength(ListAttribute index_map, int constraint) const;
  // Checks the batching dimensions of the indices (`own`) against those of the operand. StableHLO
  // numbers these five constraints consecutively, from `first_constraint` on.
  absl::Status CheckBatching(ListAttribute own, ListAttribute operands, DimSpan operand_shape,
                             int first_constraint) const;
};

// These lower a gather or a scatter whose dimension numbers have been checked. A scatter's windows
// take their sizes from the updates' shape.
Addressing AddressingOf(const Gather& op, const Tensor& indices);
Addressing AddressingOf(const Scatter& op, const Tensor& indices, DimSpan updates_shape);

}  // namespace tensorops
