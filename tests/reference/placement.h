// Where the index rules put a window.
#pragma once

#include <optional>
#include <vector>

#include "core/engines/rules.h"
#include "tests/reference/array.h"

namespace tensorops::reference {

using Start = std::vector<Integer>;

struct Placement {
  bool fails = false;    // The operation fails with OUT_OF_RANGE.
  bool skipped = false;  // The window is dropped or filled as a whole.
  Start start;
  Dims shape;

  // The operand index at `offset` in the window, unless that element is skipped.
  std::optional<Dims> At(const Dims& offset) const;
};

// Places a window of `sizes` in `shape`.
Placement Place(Start start, const Dims& sizes, const Dims& shape, const IndexRule& rule);

// Places one index in one dimension.
inline Placement Place(const Scalar& index, int64_t size, const IndexRule& rule) {
  return Place({index.integer}, {1}, {size}, rule);
}

// The integers of an array.
Start StartOf(const Array& indices);

// What gather and scatter have in common, under gather's names.
struct DimensionNumbers {
  Dims start_index_map;
  Dims operand_batching_dims;
  Dims start_indices_batching_dims;
  int64_t index_vector_dim = 0;
};

// The indices' shape without the index vector.
Dims BatchSizes(const Array& start_indices, int64_t index_vector_dim);

// The specification's full_start_index + full_batching_index.
Start FullStartIndex(const DimensionNumbers& numbers, const Array& start_indices,
                     const Dims& batch_index, int64_t operand_rank);

// The specification's combine: `inner` at `inner_dims`, and `outer` at the other axes.
Dims Interleave(const Dims& outer, const Dims& inner, const Dims& inner_dims);

}  // namespace tensorops::reference
