// StableHLO's gather.
#include "core/ops/checks.h"
#include "core/ops/dimension_numbers.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {
namespace {

absl::Status CheckSlicesAreFlat(ListAttribute dims, DimSpan slice_sizes, int constraint) {
  for (const int64_t d : dims.values) {
    REQUIRE(slice_sizes[d] <= 1, "slice_sizes[", d, "] is ", slice_sizes[d],
            ", but must be at most 1, as ", d, " is in ", dims.field, Cite(constraint));
  }
  return absl::OkStatus();
}

absl::Status CheckConstraints(const Gather& op, const Tensor& operand, const Tensor& indices) {
  const ListAttribute offset_dims{"offset_dims", op.offset_dims};
  const ListAttribute collapsed{"collapsed_slice_dims", op.collapsed_slice_dims};
  const ListAttribute batching{"operand_batching_dims", op.operand_batching_dims};
  const ListAttribute index_map{"start_index_map", op.start_index_map};
  const ListAttribute slice_sizes{"slice_sizes", op.slice_sizes};
  const IndexVectors vectors{"start_indices", indices, op.index_vector_dim};
  const int rank = operand.rank();

  RETURN_IF_ERROR(CheckCoverOperand(offset_dims, collapsed, batching, rank, 1));
  RETURN_IF_ERROR(vectors.CheckDim(2));
  RETURN_IF_ERROR(vectors.CheckLength(index_map, 3));
  RETURN_IF_ERROR(CheckUnique(offset_dims, {}, 4));
  RETURN_IF_ERROR(CheckSorted(offset_dims, 4));
  RETURN_IF_ERROR(CheckAreDims(offset_dims, "the result",
                               vectors.batch_rank() + std::ssize(op.offset_dims), 5));
  RETURN_IF_ERROR(CheckUnique(collapsed, batching, 6));
  RETURN_IF_ERROR(CheckSorted(collapsed, 7));
  RETURN_IF_ERROR(CheckAreDims(collapsed, "the operand", rank, 8));
  RETURN_IF_ERROR(CheckOnePerDim(slice_sizes, rank, 20));
  RETURN_IF_ERROR(CheckSlicesAreFlat(collapsed, op.slice_sizes, 9));
  RETURN_IF_ERROR(CheckSorted(batching, 10));
  RETURN_IF_ERROR(CheckAreDims(batching, "the operand", rank, 11));
  RETURN_IF_ERROR(CheckSlicesAreFlat(batching, op.slice_sizes, 12));
  RETURN_IF_ERROR(
      vectors.CheckBatching({"start_indices_batching_dims", op.start_indices_batching_dims},
                            batching, operand.shape(), 13));
  RETURN_IF_ERROR(CheckUnique(index_map, batching, 18));
  RETURN_IF_ERROR(CheckAreDims(index_map, "the operand", rank, 19));
  return CheckFitInside(slice_sizes, operand.shape(), 21);
}

}  // namespace

absl::Status Gather::Apply(Frame& frame) const {
  RETURN_IF_ERROR(CheckConstraints(*this, frame[operand], frame[start_indices]));
  const Addressing addressing = AddressingOf(*this, frame[start_indices]);
  return frame.Return(CheckAndGather(frame[operand], addressing, frame[fill_value], frame));
}

}  // namespace tensorops
