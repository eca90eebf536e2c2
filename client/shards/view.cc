#include "client/shards/view.h"

#include <algorithm>

#include "core/ops/checks.h"

namespace tensorops::shards {

View::View(const Table& table) : table_(&table) {
  box_.sizes = SplitShape(table.type.shape);
  box_.offsets.assign(box_.sizes.size(), 0);
  box_.strides.assign(box_.sizes.size(), 1);
  if (table.type.shape.empty()) box_.drop_dims = {0};
}

bool View::Drops(size_t dim) const {
  return std::ranges::contains(box_.drop_dims, static_cast<int64_t>(dim));
}

TensorType View::type() const {
  TensorType type{table_->type.dtype};
  for (size_t d = 0; d < box_.sizes.size(); ++d) {
    if (!Drops(d)) type.shape.push_back(box_.sizes[d]);
  }
  return type;
}

View View::Narrowed(const Box& box) const {
  View view = *this;
  int64_t kept = 0;
  for (size_t d = 0; d < box_.sizes.size(); ++d) {
    if (Drops(d)) continue;
    const int64_t size = view.box_.sizes[d] = box.sizes[kept];
    // The offset of an empty dimension, and the stride of one with a single element, may be huge.
    // They are ignored, so that the products cannot overflow.
    view.box_.offsets[d] += size > 0 ? box.offsets[kept] * box_.strides[d] : 0;
    view.box_.strides[d] = size > 1 ? box.strides[kept] * box_.strides[d] : 1;
    if (std::ranges::contains(box.drop_dims, kept++))
      view.box_.drop_dims.push_back(static_cast<int64_t>(d));
  }
  return view;
}

View View::AtLeast1D() const {
  View view = *this;
  if (box_.drop_dims.size() == box_.sizes.size()) view.box_.drop_dims.pop_back();
  return view;
}

Segments View::segments() const {
  const int64_t first = box_.offsets[0];
  const int64_t stride = box_.strides[0];
  // Counts the view's rows that come before it crosses the boundary between the table's rows `row -
  // 1` and `row`, in either direction.
  const auto before = [&](int64_t row) {
    const int64_t count =
        stride > 0 ? CeilDiv(row - first, stride) : CeilDiv(first - row + 1, -stride);
    return std::clamp<int64_t>(count, 0, box_.sizes[0]);
  };
  Segments segments;
  for (int shard = 0; shard < table_->shard_count(); ++shard) {
    const Range held = RowsOf(table_->type.shape, shard, table_->shard_count());
    const auto [begin, end] = std::minmax({before(held.begin), before(held.end)});
    if (begin < end) segments.push_back({shard, {begin, end}});
  }
  if (stride < 0) std::ranges::reverse(segments);
  if (Drops(0)) segments[0].rows = {0, type().shape[0]};
  return segments;
}

Box View::BoxOf(const Segment& segment) const {
  Box box = box_;
  box.offsets[0] -= RowsOf(table_->type.shape, segment.shard, table_->shard_count()).begin;
  if (Drops(0)) return box;
  box.offsets[0] += segment.rows.begin * box.strides[0];
  box.sizes[0] = segment.rows.size();
  return box;
}

ShardSteps View::StepsFor(const Segment& segment, const std::string& prefix) const {
  ShardSteps shard_steps{.shard = segment.shard,
                         .prefix = prefix,
                         .output = RowsName(table_->name),
                         .rows = segment.rows.size()};
  const bool whole = box_.drop_dims.empty() && box_.sizes == SplitShape(table_->type.shape) &&
                     std::ranges::count(box_.strides, 1) == std::ssize(box_.strides);
  if (!whole) shard_steps.output = shard_steps.AddStep(Subview{shard_steps.output, BoxOf(segment)});
  return shard_steps;
}

ShardedRead ReadView(const View& view, const std::string& prefix) {
  const View rows = view.AtLeast1D();
  ShardedRead read{.type = view.type(), .joined = rows.type()};
  if (ElementCount(read.type.shape) == 0) return read;
  for (const Segment& segment : rows.segments())
    read.per_shard.push_back(rows.StepsFor(segment, prefix));
  return read;
}

absl::StatusOr<ShardStepsList> UpdateView(const View& view, const Tensor& update,
                                          const UpdateRule& rule) {
  const View rows = view.AtLeast1D();
  ASSIGN_OR_RETURN(const Tensor values, Broadcast("update", update, rows.type().shape));
  ShardStepsList per_shard;
  if (values.element_count() == 0) return per_shard;
  const Name target = RowsName(view.table().name);
  for (const Segment& segment : rows.segments()) {
    ShardSteps& shard_steps = per_shard.emplace_back(ShardSteps{segment.shard});
    const Name share = shard_steps.AddInput(Unbroadcast(RowsIn(values, segment.rows)));
    shard_steps.steps.push_back(
        {UpdateSubview{target, rows.BoxOf(segment), share, rule}, {target}});
  }
  return per_shard;
}

Tensor RowsIn(const Tensor& tensor, Range rows) {
  Layout layout = tensor.layout();
  layout.Narrow(0, rows.begin, rows.size());
  return tensor.View(layout);
}

Tensor Unbroadcast(const Tensor& tensor) {
  Layout layout = tensor.layout();
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.strides[d] == 0) layout.shape[d] = std::min<int64_t>(layout.shape[d], 1);
  }
  return tensor.View(layout);
}

}  // namespace tensorops::shards
