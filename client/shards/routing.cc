#include "client/shards/routing.h"

#include <algorithm>
#include <numeric>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/gather/gather.h"
#include "core/engines/vector/index.h"
#include "core/ops/indexed.h"
#include "core/tensor/element.h"

namespace tensorops::shards {
namespace {

absl::StatusOr<Tensor> TakeRows(const Tensor& values, const Tensor& rows, const Tensor& fill_value,
                                const Context& context) {
  ASSIGN_OR_RETURN(const Addressing addressing,
                   AlongAxis(values.layout(), rows, 0, {.out_of_bounds = OutOfBounds::kFill}));
  return GatherFrom(values, addressing, fill_value, context);
}

}  // namespace

absl::StatusOr<Tensor> NewIndices(DimSpan shape, const Context& context) {
  return Tensor::Allocate({Dtype::kI64, Dims(shape.begin(), shape.end())}, *context.allocator);
}

absl::StatusOr<Tensor> FlatIndices(const Tensor& indices, const Context& context) {
  const int64_t count = indices.element_count();
  ASSIGN_OR_RETURN(Tensor flat, NewIndices({count}, context));
  if (count == 0) return flat;
  ASSIGN_OR_RETURN(const Tensor packed, Contiguous(indices, context));
  LoadIndices(flat.span<int64_t>().data(), packed.dtype(), {packed.data(), packed.element_size()},
              count);
  return flat;
}

absl::StatusOr<Tensor> RowsAt(const Tensor& starts, int64_t window, int64_t row_count,
                              const IndexRule& rule, const Context& context) {
  const bool clamps = rule.out_of_bounds == OutOfBounds::kClamp;
  const IndexScale scale{rule.wrap_negative ? row_count : 0, row_count - window};
  ASSIGN_OR_RETURN(Tensor flat, FlatIndices(starts, context));
  if (window == 1 &&
      SurelyInside(Dtype::kI64, flat.data(), {0, scale.limit}, flat.element_count())) {
    return flat;
  }
  ASSIGN_OR_RETURN(Tensor rows,
                   window == 1 ? flat : NewIndices({flat.element_count() * window}, context));
  // How far a window may reach outside, and keep the rows that are inside.
  const int64_t overhang = rule.out_of_bounds == OutOfBounds::kDrop ? window - 1 : 0;
  int64_t* row = rows.span<int64_t>().data();
  for (int64_t start : flat.span<const int64_t>()) {
    start = scale.Wrapped(start);
    if (clamps) start = std::clamp<int64_t>(start, 0, scale.limit);
    const bool kept = start >= -overhang && start <= scale.limit + overhang;
    for (int64_t i = 0; i < window; ++i) {
      *row++ = kept && start + i >= 0 && start + i < row_count ? start + i : kOutside;
    }
  }
  return rows;
}

absl::StatusOr<Routing> Routing::Of(const Tensor& rows, const Segments& segments,
                                    const Context& context) {
  const absl::Span<const int64_t> given = rows.span<const int64_t>();
  Routing routing;
  ASSIGN_OR_RETURN(routing.places_, NewIndices(rows.shape(), context));
  const absl::Span<int64_t> places = routing.places_.span<int64_t>();

  // Segments are of nearly equal size, so a row's segment is estimated by a fixed-point
  // multiplication and then corrected. A binary search would mispredict its branches.
  const int64_t count = std::ssize(segments);
  const Segment* const first = segments.data();
  constexpr int kPoint = 62;
  const auto scale = static_cast<int64_t>((Int128{count} << kPoint) / segments.back().rows.end);
  routing.edges_.assign(count + 1, 0);
  int64_t* const counts = routing.edges_.data() + 1;
  int64_t* place = places.data();
  for (const int64_t row : given) {
    int64_t owner = kOutside;
    if (row != kOutside) [[likely]] {
      owner = static_cast<int64_t>(Int128{scale} * row >> kPoint);
      while (row < first[owner].rows.begin) --owner;
      while (row >= first[owner].rows.end) ++owner;
      ++counts[owner];
    }
    *place++ = owner;
  }
  std::partial_sum(routing.edges_.begin(), routing.edges_.end(), routing.edges_.begin());

  ASSIGN_OR_RETURN(routing.sources_, NewIndices({routing.size()}, context));
  int64_t* const sources = routing.sources_.span<int64_t>().data();
  Dims ends = routing.edges_;
  int64_t* const next = ends.data();
  int64_t source = 0;
  for (int64_t& entry : places) {
    if (entry != kOutside) [[likely]] {
      const int64_t sorted = next[entry]++;
      sources[sorted] = source;
      entry = sorted;
    }
    ++source;
  }
  routing.in_order_ = routing.size() == source && std::ranges::is_sorted(places);
  return routing;
}

absl::StatusOr<Tensor> Routing::Sort(const Tensor& values, const Context& context) const {
  if (in_order_) return values;
  // Broadcast dimensions are not copied: they are dropped for the sort, and broadcast again after
  // it.
  Tensor sorted = Unbroadcast(values);
  if (sorted.shape()[0] > 1) {
    ASSIGN_OR_RETURN(sorted, TakeRows(sorted, sources_, {}, context));
  }
  Layout layout = sorted.layout();
  for (int d = 0; d < layout.rank(); ++d) {
    if (values.layout().strides[d] == 0) layout.strides[d] = 0;
  }
  layout.shape = values.shape();
  layout.shape[0] = size();
  return sorted.View(layout);
}

absl::StatusOr<Tensor> Routing::Unsort(const Tensor& sorted, const Tensor& fill_value,
                                       const Context& context) const {
  return in_order_ ? sorted : TakeRows(sorted, places_, fill_value, context);
}

}  // namespace tensorops::shards
