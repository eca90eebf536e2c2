#include "core/engines/scatter/scatter_methods.h"

#include <algorithm>
#include <vector>

#include "core/base/status.h"

namespace tensorops {

IndexSpace ScatterCall::Space(const Layout& table, bool runs_may_overlap) const {
  using Order = IndexSpace::Order;
  const Order whole = runs_may_overlap ? Order::kIndices : Order::kIndicesWhole;
  return IndexSpace::Of(addressing, table, updates.front().layout().strides,
                        clips ? Order::kIndicesClipped : whole);
}

absl::StatusOr<Context> ScatterCall::Begin(bool checked) const {
  const bool shared =
      std::ranges::any_of(targets, [](const Destination& target) { return target.shared; });
  if (shared && !checked) RETURN_IF_ERROR(CheckIndices(addressing, target().shape(), context));
  for (const Destination& destination : targets) {
    RETURN_IF_ERROR(destination.NotifyBeforeWrite(addressing, context));
  }
  return shared ? context.Uninterrupted() : context;
}

absl::StatusOr<Context> ScatterCall::Begin(Router& router) const {
  ASSIGN_OR_RETURN(const bool checked, router.Prepare(context));
  return Begin(checked);
}

absl::Status ScatterCall::Finish(absl::StatusOr<bool> dropped) const {
  if (!dropped.ok() || !*dropped) return std::move(dropped).status();
  return CheckIndices(addressing, target().shape(), context);
}

absl::Status ScatterCall::ForEachGroup(
    int64_t accumulator_size,
    absl::FunctionRef<void(const IndexBatch&, TargetSlots&, int)> visit) const {
  IndexSpace space = Space(target().layout(), /*runs_may_overlap=*/false);
  const int64_t positions = PositionCount(space.axes);
  // A group's accumulators and slots should fit the cache.
  const int64_t pair_bytes = space.run_length * accumulator_size + kCacheLine;
  const int64_t most_targets =
      std::min(positions, CeilDiv(target().element_count(), space.run_length));
  const int64_t cached =
      CeilDiv(SaturatingProduct(most_targets, pair_bytes), context.tuning.cache_bytes / 2 + 1);
  const int64_t pair_cost = 3 * pair_bytes;
  const int64_t work = SaturatingProduct(positions, pair_cost);
  const int workers = context.Parallelism(positions, pair_cost);
  const int64_t groups = std::clamp<int64_t>(
      cached, workers == 1 ? 1 : workers * (context.IsWorthWakingThreads(work) ? 4 : 1), INT32_MAX);
  const Ownership ownership(space, kCacheLine / target().element_size(), static_cast<int>(groups));
  ASSIGN_OR_RETURN(Partition partition, Partition::Allocate(positions, ownership, context));
  if (context.dry_run) return Begin().status();

  const IndexWalk walk(std::move(space));
  RETURN_IF_ERROR(Finish(partition.Fill(walk, {0, walk.units()}, context)));
  ASSIGN_OR_RETURN(const Context writing, Begin(/*checked=*/true));
  std::vector<CacheLinePadded<TargetSlots>> slots(
      std::min(context.threads->threads(), partition.buckets()));
  return writing.RunTasks(
      partition.buckets(),
      [&](int64_t group, int worker) {
        const IndexBatch bucket = partition.Bucket(group);
        if (bucket.count == 0) return;
        int64_t* const table = partition.MutableTable(group);
        slots[worker].Reset(std::min(bucket.count, most_targets / partition.buckets()));
        for (int64_t i = 0; i < bucket.count; ++i) table[i] = slots[worker].Add(table[i]);
        visit(bucket, slots[worker], worker);
      },
      work);
}

}  // namespace tensorops
