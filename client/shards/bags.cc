#include "client/shards/bags.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/shards/routing.h"
#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"

namespace tensorops::shards {
namespace {

// Returns the number of the bag that each index belongs to.
absl::StatusOr<Tensor> BagNumbers(const Bags& bags, int64_t bag_count, const Context& context) {
  const int64_t total = bags.indices.element_count();
  ASSIGN_OR_RETURN(Tensor numbers, NewIndices({total}, context));
  ASSIGN_OR_RETURN(const Tensor offsets,
                   bags.offsets ? FlatIndices(bags.offsets, context) : Tensor());
  int64_t* const first = numbers.span<int64_t>().data();
  for (int64_t bag = bag_count - 1, end = total; bag >= 0; --bag) {
    const int64_t start = offsets ? offsets.span<int64_t>()[bag] : end - bags.indices.shape()[1];
    std::fill(first + start, first + std::exchange(end, start), bag);
  }
  return numbers;
}

// Describes the rows that the shards send back. Each row is the reduction of a part: the indices of
// one bag that one shard holds.
struct PartialBags {
  Tensor bags;   // The bag that each part belongs to.
  Tensor sizes;  // How many of the table's rows each part has reduced.
  int64_t bag_count = 0;
  Combiner combiner = Combiner::kDefault;
  bool weighs = false;  // The parts are means, and so are weighted by their sizes.
};

absl::StatusOr<Tensor> Reduce(const Tensor& table, const Bags& bags, Combiner combiner,
                              const Context& context) {
  ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(combiner, table.dtype()));
  return ReduceBags(table, bags, bags.weights ? reducer.ForWeights() : reducer, context);
}

absl::StatusOr<Tensor> Weights(const PartialBags& parts, const Tensor& order,
                               const Context& context) {
  const absl::Span<const int64_t> bag_of = parts.bags.span<const int64_t>();
  const absl::Span<const int64_t> sizes = parts.sizes.span<const int64_t>();
  ASSIGN_OR_RETURN(const Tensor bag_sizes, NewIndices({parts.bag_count}, context));
  const absl::Span<int64_t> totals = bag_sizes.span<int64_t>();
  std::ranges::fill(totals, 0);
  for (size_t i = 0; i < sizes.size(); ++i) totals[bag_of[i]] += sizes[i];
  ASSIGN_OR_RETURN(Tensor weights,
                   Tensor::Allocate({Dtype::kF64, order.shape()}, *context.allocator));
  double* weight = weights.span<double>().data();
  for (const int64_t part : order.span<const int64_t>()) {
    *weight++ = static_cast<double>(sizes[part]) / static_cast<double>(totals[bag_of[part]]);
  }
  return weights;
}

absl::StatusOr<Tensor> Merge(const Tensor& rows, const PartialBags& parts, const Context& context) {
  // Group the parts by bag with a counting sort, which leaves each bag's first position in
  // `starts`.
  const absl::Span<const int64_t> bag_of = parts.bags.span<const int64_t>();
  Bags merged;
  ASSIGN_OR_RETURN(merged.indices, NewIndices(parts.bags.shape(), context));
  ASSIGN_OR_RETURN(merged.offsets, NewIndices({parts.bag_count}, context));
  const absl::Span<int64_t> order = merged.indices.span<int64_t>();
  const absl::Span<int64_t> starts = merged.offsets.span<int64_t>();
  std::ranges::fill(starts, 0);
  for (const int64_t bag : bag_of) ++starts[bag];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (int64_t part = std::ssize(bag_of) - 1; part >= 0; --part) {
    order[--starts[bag_of[part]]] = part;
  }
  if (!parts.weighs) return Reduce(rows, merged, parts.combiner, context);

  const Dtype wide = KindOf(rows.dtype()) == DtypeKind::kComplex ? Dtype::kC128 : Dtype::kF64;
  ASSIGN_OR_RETURN(const Tensor weights, Weights(parts, merged.indices, context));
  ASSIGN_OR_RETURN(merged.weights, CloneAs(wide, weights, context));
  ASSIGN_OR_RETURN(const Tensor wide_rows, CloneAs(wide, rows, context));
  ASSIGN_OR_RETURN(const Tensor means, Reduce(wide_rows, merged, Combiner::kAdd, context));
  return CloneAs(rows.dtype(), means, context);
}

// Routes each row to its shard. With `fills`, indices outside the table go to the first shard,
// where they are outside too and so read the fill value.
absl::StatusOr<Routing> RouteRows(const Tensor& rows, bool fills, const Segments& segments,
                                  const Context& context) {
  if (!fills) return Routing::Of(rows, segments, context);
  ASSIGN_OR_RETURN(const Tensor inside, Clone(rows, context));
  std::ranges::replace(inside.span<int64_t>(), kOutside, 0);
  return Routing::Of(inside, segments, context);
}

absl::StatusOr<Tensor> SortedWeights(const Tensor& weights, const Routing& routing,
                                     const Context& context) {
  if (!weights) return weights;
  ASSIGN_OR_RETURN(const Tensor packed, Contiguous(weights, context));
  return routing.Sort(packed.View({{packed.element_count()}, {1}, packed.layout().offset}),
                      context);
}

}  // namespace

absl::StatusOr<ShardedRead> SplitBags(const View& view, const Bags& bags, Combiner combiner,
                                      const std::string& prefix, const Context& context) {
  const TensorType table = view.type();
  const Segments segments = view.segments();
  const bool fills = bags.rule.out_of_bounds == OutOfBounds::kFill;
  // A mean of integers is floored, so it cannot be put together from means: each row is a part.
  const bool single_rows = combiner == Combiner::kMean && IsInteger(table.dtype);
  PartialBags parts{.bag_count = (bags.offsets ? bags.offsets : bags.indices).shape()[0],
                    .combiner = combiner,
                    .weighs = combiner == Combiner::kMean && !single_rows};

  ASSIGN_OR_RETURN(const Tensor rows, RowsAt(bags.indices, 1, table.shape[0], bags.rule, context));
  ASSIGN_OR_RETURN(const Tensor numbers, BagNumbers(bags, parts.bag_count, context));
  ASSIGN_OR_RETURN(const Routing routing, RouteRows(rows, fills, segments, context));
  ASSIGN_OR_RETURN(const Tensor weights, SortedWeights(bags.weights, routing, context));
  // `offsets`, `parts.bags` and `parts.sizes` are sized for the worst case, in which each index is
  // a part.
  Tensor indices;
  Tensor offsets;
  for (Tensor* tensor : {&indices, &offsets, &parts.bags, &parts.sizes}) {
    ASSIGN_OR_RETURN(*tensor, NewIndices({routing.size()}, context));
  }
  const auto values = [](const Tensor& tensor) { return tensor.span<int64_t>().data(); };
  const int64_t* const row_of = values(rows);
  const int64_t* const bag_of = values(numbers);
  const int64_t* const sources = routing.sources().data();
  int64_t* const index = values(indices);
  int64_t* const part_start = values(offsets);
  int64_t* const part_bag = values(parts.bags);
  int64_t* const part_size = values(parts.sizes);

  ShardedRead read{.type = table, .joined = table};
  int64_t count = 0;
  for (size_t s = 0; s < segments.size(); ++s) {
    const Range share = routing.share(s);
    if (share.size() == 0) continue;
    const int64_t first_part = count;
    const int64_t origin = segments[s].rows.begin;
    // Each index is written as if it began a part, and `count` advances only if it does. A branch
    // on that would often be mispredicted.
    for (int64_t i = share.begin, previous = -1; i < share.end; ++i) {
      const int64_t bag = bag_of[sources[i]];
      index[i] = row_of[sources[i]] - origin;
      part_start[count] = i - share.begin;
      part_bag[count] = bag;
      count +=
          static_cast<int>(single_rows) | static_cast<int>(std::exchange(previous, bag) != bag);
    }
    for (int64_t part = first_part; part < count; ++part) {
      part_size[part] = (part + 1 < count ? part_start[part + 1] : share.size()) - part_start[part];
    }
    ShardSteps& shard_steps = read.per_shard.emplace_back(view.StepsFor(segments[s], prefix));
    shard_steps.rows = count - first_part;
    shard_steps.output = shard_steps.AddStep(
        Bag{.operand = shard_steps.output,
            .indices = shard_steps.AddInput(RowsIn(indices, share)),
            .offsets = shard_steps.AddInput(RowsIn(offsets, {first_part, count})),
            .weights = shard_steps.AddInput(weights ? RowsIn(weights, share) : weights),
            .index_rule = {.out_of_bounds = bags.rule.out_of_bounds},
            .fill_value = shard_steps.AddInput(bags.fill_value),
            .combiner = combiner});
  }
  parts.bags = RowsIn(parts.bags, {0, count});
  parts.sizes = RowsIn(parts.sizes, {0, count});
  read.type.shape[0] = parts.bag_count;
  read.joined.shape[0] = count;
  read.stitch = [parts = std::move(parts), &context](const Tensor& joined) {
    return Merge(joined, parts, context);
  };
  return read;
}

}  // namespace tensorops::shards
