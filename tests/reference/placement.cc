#include "tests/reference/placement.h"

#include <algorithm>
#include <utility>

namespace tensorops::reference {

std::optional<Dims> Placement::At(const Dims& offset) const {
  if (skipped) return std::nullopt;
  Dims index;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Integer i = start[d] + offset[d];
    if (i < 0 || i >= shape[d]) return std::nullopt;
    index.push_back(static_cast<int64_t>(i));
  }
  return index;
}

Placement Place(Start start, const Dims& sizes, const Dims& shape, const IndexRule& rule) {
  Placement placement{.start = std::move(start), .shape = shape};
  for (size_t d = 0; d < shape.size(); ++d) {
    Integer& i = placement.start[d];
    if (rule.wrap_negative && i < 0) i += shape[d];
    const Integer last = shape[d] - sizes[d];
    if (0 <= i && i <= last) continue;
    switch (rule.out_of_bounds) {
      case OutOfBounds::kError:
        placement.fails = true;
        break;
      case OutOfBounds::kClamp:
        placement.fails |= last < 0;
        i = std::max<Integer>(0, std::min(i, last));
        break;
      case OutOfBounds::kDrop:
        break;
      case OutOfBounds::kDropWindow:
      case OutOfBounds::kFill:
        placement.skipped = true;
        break;
    }
  }
  return placement;
}

Start StartOf(const Array& indices) {
  Start start;
  for (const Scalar& index : indices.values) start.push_back(index.integer);
  return start;
}

Dims BatchSizes(const Array& start_indices, int64_t index_vector_dim) {
  return Pick(start_indices.shape, Axes(start_indices.rank(), {index_vector_dim}));
}

Start FullStartIndex(const DimensionNumbers& numbers, const Array& start_indices,
                     const Dims& batch_index, int64_t operand_rank) {
  const int64_t index_vector_dim = numbers.index_vector_dim;
  Start full(operand_rank, 0);
  for (int64_t d_start = 0; d_start < std::ssize(numbers.start_index_map); ++d_start) {
    const Dims position = index_vector_dim < start_indices.rank()
                              ? Interleave(batch_index, {d_start}, {index_vector_dim})
                              : batch_index;
    full[numbers.start_index_map[d_start]] = start_indices[position].integer;
  }
  for (size_t i = 0; i < numbers.operand_batching_dims.size(); ++i) {
    const int64_t d_start = numbers.start_indices_batching_dims[i];
    full[numbers.operand_batching_dims[i]] +=
        batch_index[d_start - (d_start < index_vector_dim ? 0 : 1)];
  }
  return full;
}

Dims Interleave(const Dims& outer, const Dims& inner, const Dims& inner_dims) {
  Dims all(outer.size() + inner.size());
  const Dims outer_dims = Axes(std::ssize(all), inner_dims);
  for (size_t i = 0; i < outer.size(); ++i) all[outer_dims[i]] = outer[i];
  for (size_t i = 0; i < inner.size(); ++i) all[inner_dims[i]] = inner[i];
  return all;
}

}  // namespace tensorops::reference
