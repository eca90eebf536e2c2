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

// The values of Axis::kind in a scatter, which say how an axis may be reordered or split among
// threads.
inline constexpr int kDisjointAxis = 0;  // Different positions never share a table element.
// Runs along the indices, so its positions must keep their order.
inline constexpr int kOrderedAxis = 1;
// kWindowAxis + k runs along a window that index component k moves.
inline constexpr int kWindowAxis = 2;

// One entry of the index vectors.
struct IndexComponent {
  int64_t byte_offset = 0;
  int64_t size = 0;  // The size of the table dimension that it addresses.
  IndexScale scale;

  bool Admits(int64_t index) const {
    return scale.Wrapped(index) >= 0 && scale.Wrapped(index) <= scale.limit;
  }
};

struct IndexSpace {
  // The order in which a walk visits the positions, and what it guarantees about their runs.
  enum class Order : uint8_t {
    kDense,         // The dense tensor's order, for a gather.
    kIndices,       // Each table element gets its updates in index order. Runs may overlap.
    kIndicesWhole,  // As kIndices, but any two runs are the same or disjoint.
    // As kIndicesWhole, but a window that is partly outside keeps the elements that are inside.
    kIndicesClipped
  };

  // The dense tensor must not be empty.
  static IndexSpace Of(const Addressing& addressing, const Layout& table, DimSpan dense_strides,
                       Order order = Order::kDense);

  // Returns this space with `axis` cut down to `part`. An `axis` of axes.size() means the run.
  IndexSpace Narrowed(size_t axis, Range part) const;

  // Moves the innermost axes into the run, for as long as both sides are adjacent along them.
  void FormRun(bool may_overlap);

  bool NothingFits() const;

  Axes axes;
  Offsets origin = {};
  int64_t run_length = 1;
  // If not 0, two runs may partly overlap, but only if both lie in the same aligned block of this
  // many table elements.
  int64_t overlap_stretch = 0;

  std::byte* indices = nullptr;
  Dtype index_dtype = Dtype::kI64;
  int64_t index_bytes = 0;
  absl::InlinedVector<IndexComponent, 2> components;
  // The table's axes, if linear indices must be unravelled because it is not evenly spaced.
  Axes unravel;
  // Whether a walk reports which pairs are outside the table, rather than just clamping them.
  bool marks_outside = false;
  bool clips = false;
};

}  // namespace tensorops
