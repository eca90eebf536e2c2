#include "core/engines/index/addressing.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>

#include "core/base/status.h"
#include "core/engines/index/index_walk.h"
#include "core/tensor/element.h"

namespace tensorops {
namespace {

// Returns a space that visits each index vector once, in row-major order.
IndexSpace VectorSpace(const Addressing& addressing, const Layout& table) {
  IndexSpace space = IndexSpace::Of(addressing, table, Dims(addressing.dims.size(), 0));
  space.axes.clear();
  for (const DenseDim& dim : addressing.dims) {
    if (dim.index_dim == kNoDim) continue;
    AppendAxis(space.axes, {dim.size, {0, 0, addressing.indices.byte_stride(dim.index_dim)}});
  }
  space.unravel.clear();
  space.marks_outside = true;
  return space;
}

// Returns the position of the first index vector whose window is outside the table, if any is.
absl::StatusOr<std::optional<int64_t>> FindOutside(IndexSpace space, const Context& context) {
  if (space.components.empty() || PositionCount(space.axes) == 0) return std::nullopt;
  const IndexWalk walk(std::move(space));
  std::atomic<int64_t> first = INT64_MAX;
  const auto search = [&](const IndexBatch& batch) {
    if (batch.inside == nullptr) return;
    const int64_t found =
        batch.position + (std::find(batch.inside, batch.inside + batch.count, 0) - batch.inside);
    for (int64_t known = first; found < known && !first.compare_exchange_weak(known, found);) {
    }
  };
  RETURN_IF_ERROR(
      context.ParallelFor(walk.units(), walk.unit_positions() * 16, [&](Range units, int) {
        if (units.begin * walk.unit_positions() < first) walk.ForEachBatch(units, search);
      }));
  if (first == INT64_MAX) return std::nullopt;
  return first.load();
}

// A quick, conservative bounds check: true only if the indices are contiguous and all within the
// tightest limit of any component. On false, the caller must check each one.
absl::StatusOr<bool> AllSurelyInside(const Addressing& addressing, DimSpan table_shape,
                                     const Context& context) {
  const Tensor& indices = addressing.indices;
  if (!indices || !indices.layout().IsContiguous()) return !indices;
  int64_t size = addressing.linear ? ElementCount(table_shape) : INT64_MAX;
  IndexScale scale{.limit = size - 1};
  for (const int64_t d : addressing.index_map) {
    size = std::min(size, table_shape[d]);
    scale.limit = std::min(scale.limit, table_shape[d] - addressing.WindowSize(d));
  }
  // The check may accept negative indices only if wrapping puts each one's whole window inside,
  // which holds when the window has size 1.
  const bool wraps = addressing.rule.wrap_negative && addressing.index_map.size() < 2;
  if (wraps && scale.limit == size - 1) scale.wrap = size;
  std::atomic<bool> inside = true;
  RETURN_IF_ERROR(
      context.ParallelFor(indices.element_count(), indices.element_size(), [&](Range part, int) {
        const std::byte* const first = indices.data() + part.begin * indices.element_size();
        if (inside && !SurelyInside(indices.dtype(), first, scale, part.size())) inside = false;
      }));
  return inside.load();
}

std::string IndexAsText(Dtype dtype, const std::byte* index) {
  return VisitDtype(dtype, [&]<typename T>(T) {
    if constexpr (IntegerElement<T>) return std::to_string(*reinterpret_cast<const T*>(index));
    return std::string();
  });
}

absl::Status DescribeOutside(const Addressing& addressing, const IndexSpace& space,
                             int64_t position) {
  const Tensor& indices = addressing.indices;
  Dims place(indices.rank(), 0);
  std::byte* vector = indices.data();
  for (int d = indices.rank() - 1; d >= 0; --d) {
    if (d == addressing.vector_dim) continue;
    place[d] = position % indices.shape()[d];
    position /= indices.shape()[d];
    vector += place[d] * indices.byte_stride(d);
  }
  size_t k = 0;
  for (int64_t value = 0; k + 1 < space.components.size(); ++k) {
    LoadIndices(&value, indices.dtype(), {vector + space.components[k].byte_offset}, 1);
    if (!space.components[k].Admits(value)) break;
  }
  if (addressing.vector_dim != kNoDim) place[addressing.vector_dim] = static_cast<int64_t>(k);

  const IndexComponent& component = space.components[k];
  std::string message = absl::StrCat(addressing.field, place.empty() ? "" : ToString(place), " is ",
                                     IndexAsText(indices.dtype(), vector + component.byte_offset));
  if (addressing.linear) {
    absl::StrAppend(&message, ", but the operand has ", component.size, " elements");
  } else {
    absl::StrAppend(&message, ", but operand dimension ", addressing.index_map[k], " has size ",
                    component.size);
  }
  if (const int64_t window = component.size - component.scale.limit; window > 1) {
    absl::StrAppend(&message, " and the window has size ", window);
  }
  if (component.scale.limit >= 0) {
    absl::StrAppend(&message, ", so it must be from ", -component.scale.wrap, " to ",
                    component.scale.limit);
  }
  return absl::OutOfRangeError(message);
}

}  // namespace

Addressing Addressing::OfWindow(DimSpan shape) {
  Addressing addressing;
  addressing.AddWindowDims(shape, 0, static_cast<int>(shape.size()));
  return addressing;
}

void Addressing::AddWindowDims(DimSpan table_shape, int begin, int end) {
  for (int d = begin; d < end; ++d) dims.push_back({.size = table_shape[d], .table_dim = d});
}

void Addressing::AddIndexDims() {
  for (int d = 0; d < indices.rank(); ++d) {
    if (d != vector_dim) dims.push_back({.size = indices.shape()[d], .index_dim = d});
  }
}

int64_t Addressing::WindowSize(int64_t table_dim) const {
  for (const DenseDim& dim : dims) {
    if (dim.table_dim == table_dim) return dim.size;
  }
  return 1;
}

Dims Addressing::DenseShape() const {
  Dims shape;
  for (const DenseDim& dim : dims) shape.push_back(dim.size);
  return shape;
}

absl::StatusOr<bool> AnyIndexOutside(const Addressing& addressing, DimSpan table_shape,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const bool inside, AllSurelyInside(addressing, table_shape, context));
  if (inside) return false;
  ASSIGN_OR_RETURN(const std::optional<int64_t> position,
                   FindOutside(VectorSpace(addressing, Layout::RowMajor(table_shape)), context));
  return position.has_value();
}

absl::Status CheckIndices(const Addressing& addressing, DimSpan table_shape,
                          const Context& context) {
  const OutOfBounds rule = addressing.rule.out_of_bounds;
  const bool table_is_empty = ElementCount(table_shape) == 0;
  if (context.dry_run) return absl::OkStatus();
  if (rule != OutOfBounds::kError && (rule != OutOfBounds::kClamp || !table_is_empty)) {
    return absl::OkStatus();
  }
  if (!table_is_empty) {
    ASSIGN_OR_RETURN(const bool inside, AllSurelyInside(addressing, table_shape, context));
    if (inside) return absl::OkStatus();
  }
  const IndexSpace space = VectorSpace(addressing, Layout::RowMajor(table_shape));
  if (rule == OutOfBounds::kError || space.NothingFits()) {
    ASSIGN_OR_RETURN(const std::optional<int64_t> position, FindOutside(space, context));
    if (position) return DescribeOutside(addressing, space, *position);
  }
  if (table_is_empty && ElementCount(addressing.DenseShape()) > 0) {
    return absl::OutOfRangeError(
        absl::StrCat("no window fits in an operand of shape ", ToString(table_shape)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Layout> LocateWindow(const Addressing& addressing, const Layout& table,
                                    const Context& context) {
  Layout window{addressing.DenseShape(), table.strides, table.offset};
  if (context.dry_run) return window;
  bool outside = false;
  IndexWalk(VectorSpace(addressing, table)).ForEachBatch({0, 1}, [&](const IndexBatch& batch) {
    if (ElementCount(window.shape) > 0) window.offset += batch.table[0];
    outside = batch.inside != nullptr;
  });
  if (outside) RETURN_IF_ERROR(CheckIndices(addressing, table.shape, context));
  return window;
}

}  // namespace tensorops
