// How an indexed operation pairs a table's elements with those of a dense tensor: a gather's
// result, or a scatter's updates. Every such operation lowers to this.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/engines/rules.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

inline constexpr int kNoDim = -1;

// A dimension of the dense tensor. It runs along a window in the table, along the indices or, as a
// batching dimension, along both. Those along the indices keep the indices' order.
struct DenseDim {
  int64_t size = 1;
  int table_dim = kNoDim;
  int index_dim = kNoDim;
};

struct Addressing {
  absl::InlinedVector<DenseDim, 6> dims;

  absl::string_view field;  // What messages call the indices.
  Tensor indices;           // Unset if the window is simply at the table's origin.
  int vector_dim = kNoDim;  // The indices' dimension that holds index vectors.
  Dims index_map;           // The table dimension that each entry of a vector addresses.
  bool linear = false;      // Instead, each index is a row-major position in the whole table.
  IndexRule rule;

  // One window of this shape.
  static Addressing OfWindow(DimSpan shape);

  // Adds dense dimensions that run along these of the table, or along all of the indices.
  void AddWindowDims(DimSpan table_shape, int begin, int end);
  void AddIndexDims();

  int64_t WindowSize(int64_t table_dim) const;
  Dims DenseShape() const;
};

// Whether any index puts its window partly or wholly outside a table of this shape.
absl::StatusOr<bool> AnyIndexOutside(const Addressing& addressing, DimSpan table_shape,
                                     const Context& context);

// OUT_OF_RANGE for the first index that the rule refuses.
absl::Status CheckIndices(const Addressing& addressing, DimSpan table_shape,
                          const Context& context);

// For one index vector: the view of its window. The rule is kError or kClamp.
absl::StatusOr<Layout> LocateWindow(const Addressing& addressing, const Layout& table,
                                    const Context& context);

}  // namespace tensorops
