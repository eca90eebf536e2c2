#include "core/engines/index/index_space.h"

#include <algorithm>

namespace tensorops {
namespace {

void AddComponents(IndexSpace& space, const Addressing& addressing, const Layout& table) {
  const auto add = [&](int64_t byte_offset, int64_t size, int64_t window, int64_t stride) {
    const int64_t wrap = addressing.rule.wrap_negative ? size : 0;
    space.components.push_back({byte_offset, size, {wrap, size - window, stride}});
  };
  if (addressing.linear) {
    for (int d = 0; d < table.rank(); ++d) {
      AppendAxis(space.unravel, {table.shape[d], {table.strides[d]}});
    }
    const int64_t stride = space.unravel.size() > 1 ? 1 : PopAxis(space.unravel).strides[kTable];
    add(0, ElementCount(table.shape), 1, stride);
    return;
  }
  int64_t byte_offset = 0;
  for (const int64_t d : addressing.index_map) {
    add(byte_offset, table.shape[d], addressing.WindowSize(d), table.strides[d]);
    if (addressing.vector_dim != kNoDim) {
      byte_offset += addressing.indices.byte_stride(addressing.vector_dim);
    }
  }
}

int KindOfAxis(const IndexSpace& space, const Addressing& addressing, const DenseDim& dim) {
  if (dim.table_dim == kNoDim) return kOrderedAxis;
  for (size_t k = 0; k < addressing.index_map.size(); ++k) {
    // A window that fills its dimension has only one valid start there, so two such windows never
    // partly overlap.
    const bool moves = space.clips || space.components[k].scale.limit > 0;
    if (addressing.index_map[k] == dim.table_dim && moves) return kWindowAxis + static_cast<int>(k);
  }
  return kDisjointAxis;
}

}  // namespace

IndexSpace IndexSpace::Of(const Addressing& addressing, const Layout& table, DimSpan dense_strides,
                          Order order) {
  IndexSpace space;
  space.clips = order == Order::kIndicesClipped;
  if (addressing.indices) {
    space.indices = addressing.indices.buffer()->data();
    space.origin[kIndex] = addressing.indices.layout().offset * addressing.indices.element_size();
    space.index_dtype = addressing.indices.dtype();
    space.index_bytes = addressing.indices.byte_size();
    space.marks_outside = addressing.rule.out_of_bounds != OutOfBounds::kClamp;
    AddComponents(space, addressing, table);
  }
  Axes moved;
  for (size_t d = 0; d < addressing.dims.size(); ++d) {
    const DenseDim& dim = addressing.dims[d];
    const Axis axis{dim.size,
                    {dim.table_dim == kNoDim ? 0 : table.strides[dim.table_dim], dense_strides[d],
                     dim.index_dim == kNoDim ? 0 : addressing.indices.byte_stride(dim.index_dim)},
                    order == Order::kDense ? kDisjointAxis : KindOfAxis(space, addressing, dim)};
    // Windows that may overlap must be applied one after another, so their axes are nested inside
    // the axes along the indices.
    const bool inside = axis.kind >= kWindowAxis ||
                        (axis.kind == kDisjointAxis && !moved.empty() && dim.index_dim == kNoDim);
    AppendAxis(inside ? moved : space.axes, axis);
  }
  for (const Axis& axis : moved) AppendAxis(space.axes, axis);
  space.FormRun(/*may_overlap=*/order == Order::kIndices);
  return space;
}

void IndexSpace::FormRun(bool may_overlap) {
  for (; !axes.empty(); axes.pop_back()) {
    const Axis& axis = axes.back();
    if (axis.strides != Offsets{run_length, run_length, 0}) return;
    if (axis.kind >= kWindowAxis) {
      if (!may_overlap) return;
      overlap_stretch = components[axis.kind - kWindowAxis].size * run_length;
    }
    run_length *= axis.size;
  }
}

IndexSpace IndexSpace::Narrowed(size_t axis, Range part) const {
  IndexSpace space = *this;
  const Offsets strides = axis < axes.size() ? axes[axis].strides : Offsets{1, 1, 0};
  (axis < axes.size() ? space.axes[axis].size : space.run_length) = part.size();
  for (size_t k = 0; k < origin.size(); ++k) space.origin[k] += part.begin * strides[k];
  return space;
}

bool IndexSpace::NothingFits() const {
  return std::ranges::any_of(
      components, [](const IndexComponent& component) { return component.scale.limit < 0; });
}

}  // namespace tensorops
