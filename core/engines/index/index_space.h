// An Addressing with its dimensions merged: a nest of loops, at each position of which one run of
// adjacent table elements pairs with one run of dense elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "core/engines/index/addressing.h"
#include "core/engines/vector/index.h"
#include "core/tensor/loop_nest.h"

namespace tensorops {

// The operands of an IndexSpace's axes. Table and dense strides count elements, index strides
// bytes.
inline constexpr int kTable = 0;
inline constexpr int kDense = 1;
inline constexpr int kIndex = 2;

// The kinds of a scatter's axes.
inline constexpr int kDisjointAxis = 0;  // Different positions never share a table element.
inline constexpr int kOrderedAxis = 1;   // Along the indices: positions must keep their order.
inline constexpr int kWindowAxis = 2;    // Plus k: along a window that component k moves.

// One entry of the index vectors.
struct IndexComponent {
  int64_t byte_offset = 0;
  int64_t size = 0;  // Of the table's dimension.
  IndexScale scale;

  bool Admits(int64_t index) const {
    return scale.Wrapped(index) >= 0 && scale.Wrapped(index) <= scale.limit;
  }
};

struct IndexSpace {
  enum class Order : uint8_t {
    kDense,          // That of the dense tensor, for reading.
    kIndices,        // Each table element meets its updates in index order. Runs may overlap.
    kIndicesWhole,   // Also, any two runs are the same or disjoint.
    kIndicesClipped  // Also, a window that is partly outside keeps the elements that are inside.
  };

  // The dense tensor must not be empty.
  static IndexSpace Of(const Addressing& addressing, const Layout& table, DimSpan dense_strides,
                       Order order = Order::kDense);

  // With `axis` cut down to `part`. An axis past the last one is the run.
  IndexSpace Narrowed(size_t axis, Range part) const;

  // Moves the innermost axes into the run, for as long as both sides are adjacent along them.
  void FormRun(bool may_overlap);

  bool NothingFits() const;

  Axes axes;
  Offsets origin = {};
  int64_t run_length = 1;
  // If not 0, runs may partly overlap, but only within an aligned stretch of this many elements.
  int64_t overlap_stretch = 0;

  std::byte* indices = nullptr;
  Dtype index_dtype = Dtype::kI64;
  int64_t index_bytes = 0;
  absl::InlinedVector<IndexComponent, 2> components;
  Axes unravel;  // For linear indices into a table that is not evenly spaced.
  bool marks_outside = false;
  bool clips = false;
};

}  // namespace tensorops
