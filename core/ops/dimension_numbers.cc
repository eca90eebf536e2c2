#include "core/ops/dimension_numbers.h"

#include <algorithm>

namespace tensorops {

absl::Status CheckCoverOperand(ListAttribute window, ListAttribute collapsed,
                               ListAttribute batching, int rank, int constraint) {
  const int64_t total =
      std::ssize(window.values) + std::ssize(collapsed.values) + std::ssize(batching.values);
  REQUIRE(total == rank, window.field, ", ", collapsed.field, " and ", batching.field, " have ",
          total, " entries in all, but the operand has rank ", rank, Cite(constraint));
  return absl::OkStatus();
}

absl::Status IndexVectors::CheckDim(int constraint) const {
  REQUIRE(dim >= 0 && dim <= indices.rank(), "index_vector_dim is ", dim,
          ", but must be from 0 to ", indices.rank(), ", the rank of ", field, Cite(constraint));
  return absl::OkStatus();
}

absl::Status IndexVectors::CheckLength(ListAttribute index_map, int constraint) const {
  const int64_t length = dim < indices.rank() ? indices.shape()[dim] : 1;
  REQUIRE(std::ssize(index_map.values) == length, index_map.field, " has ", index_map.values.size(),
          " entries, but each vector of ", field, " has ", length, Cite(constraint));
  return absl::OkStatus();
}

absl::Status IndexVectors::CheckBatching(ListAttribute own, ListAttribute operands,
                                         DimSpan operand_shape, int first_constraint) const {
  RETURN_IF_ERROR(CheckUnique(own, {}, first_constraint));
  RETURN_IF_ERROR(CheckAreDims(own, field, indices.rank(), first_constraint + 1));
  REQUIRE(!std::ranges::contains(own.values, dim), own.field, " has ", dim,
          ", but that is index_vector_dim", Cite(first_constraint + 2));
  REQUIRE(own.values.size() == operands.values.size(), own.field, " has ", own.values.size(),
          " entries, but ", operands.field, " has ", operands.values.size(),
          Cite(first_constraint + 3));
  for (size_t i = 0; i < own.values.size(); ++i) {
    const int64_t size = indices.shape()[own.values[i]];
    const int64_t wanted = operand_shape[operands.values[i]];
    REQUIRE(size == wanted, field, " dimension ", own.values[i], " has size ", size,
            ", but its batching partner, operand dimension ", operands.values[i], ", has size ",
            wanted, Cite(first_constraint + 4));
  }
  return absl::OkStatus();
}

namespace {

// The numbers that StableHLO's gather and scatter have in common.
struct DimensionNumbers {
  DimSpan window_dims;  // Dimensions of the gather's result, or of the scatter's updates.
  DimSpan collapsed_dims;
  DimSpan operand_batching_dims;
  DimSpan indices_batching_dims;
  DimSpan index_map;
  int64_t index_vector_dim;
};

// Returns the addressing with each window dimension's size left at 0, for the caller to set.
Addressing FromDimensionNumbers(const DimensionNumbers& numbers, absl::string_view field,
                                const Tensor& indices, const IndexRule& rule) {
  const bool has_vectors = numbers.index_vector_dim < indices.rank();
  Addressing addressing{
      .field = field,
      .indices = indices,
      .vector_dim = has_vectors ? static_cast<int>(numbers.index_vector_dim) : kNoDim,
      .index_map = Dims(numbers.index_map.begin(), numbers.index_map.end()),
      .rule = rule};
  addressing.AddIndexDims();
  for (DenseDim& dim : addressing.dims) {
    for (size_t i = 0; i < numbers.indices_batching_dims.size(); ++i) {
      if (numbers.indices_batching_dims[i] != dim.index_dim) continue;
      dim.table_dim = static_cast<int>(numbers.operand_batching_dims[i]);
    }
  }
  int table_dim = 0;
  for (const int64_t d : numbers.window_dims) {
    while (std::ranges::contains(numbers.collapsed_dims, table_dim) ||
           std::ranges::contains(numbers.operand_batching_dims, table_dim))
      ++table_dim;
    addressing.dims.insert(addressing.dims.begin() + d,
                           DenseDim{.size = 0, .table_dim = table_dim++});
  }
  return addressing;
}

}  // namespace

Addressing AddressingOf(const Gather& op, const Tensor& indices) {
  Addressing addressing = FromDimensionNumbers(
      {op.offset_dims, op.collapsed_slice_dims, op.operand_batching_dims,
       op.start_indices_batching_dims, op.start_index_map, op.index_vector_dim},
      "start_indices", indices, op.index_rule);
  for (const int64_t d : op.offset_dims) {
    addressing.dims[d].size = op.slice_sizes[addressing.dims[d].table_dim];
  }
  return addressing;
}

Addressing AddressingOf(const Scatter& op, const Tensor& indices, DimSpan updates_shape) {
  Addressing addressing = FromDimensionNumbers(
      {op.update_window_dims, op.inserted_window_dims, op.input_batching_dims,
       op.scatter_indices_batching_dims, op.scatter_dims_to_operand_dims, op.index_vector_dim},
      "scatter_indices", indices, op.index_rule);
  for (const int64_t d : op.update_window_dims) addressing.dims[d].size = updates_shape[d];
  return addressing;
}

}  // namespace tensorops
