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

// A dimension of the dense tensor. It runs along a window in the table (`table_dim` is set), along
// the indices (`index_dim` is set) or, as a batching dimension, along both. Dimensions along the
// indices must be in the order that the indices have them.
struct DenseDim {
  int64_t size = 1;
  int table_dim = kNoDim;
  int index_dim = kNoDim;
};

struct Addressing {
  absl::InlinedVector<DenseDim, 6> dims;

  absl::string_view field;  // The name of the indices in error messages.
  Tensor indices;           // Unset if the window is simply at the table's origin.
  int vector_dim = kNoDim;  // The indices' dimension that holds index vectors.
  Dims index_map;           // The table dimension that each entry of a vector addresses.
  // If set, each index is a row-major position in the whole table, and `index_map` is unused.
  bool linear = false;
  IndexRule rule;

  // Returns the addressing of a single window of this shape, at the table's origin.
  static Addressing OfWindow(DimSpan shape);

  // These append dense dimensions: one for each of the table's from `begin` to `end`, or one for
  // each of the indices' except `vector_dim`.
  void AddWindowDims(DimSpan table_shape, int begin, int end);
  void AddIndexDims();

  int64_t WindowSize(int64_t table_dim) const;
  Dims DenseShape() const;
};

// Whether any index puts its window partly or wholly outside a table of this shape.
absl::StatusOr<bool> AnyIndexOutside(const Addressing& addressing, DimSpan table_shape,
                                     const Context& context);

// Returns OUT_OF_RANGE, naming the first index that the addressing's rule refuses, if there is one.
absl::Status CheckIndices(const Addressing& addressing, DimSpan table_shape,
                          const Context& context);

// Returns the layout of the window that an addressing with a single index vector selects in
// `table`. Its rule must be kError or kClamp.
absl::StatusOr<Layout> LocateWindow(const Addressing& addressing, const Layout& table,
                                    const Context& context);

}  // namespace tensorops
