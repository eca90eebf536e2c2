// Scatters with a built-in combiner.
#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/scatter/router.h"
#include "core/engines/scatter/scatter_methods.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"

namespace tensorops {
namespace {

// Applies the call's updates to `sums`, which is the target or a copy of it in the reducer's
// accumulators. A null `reducer` replaces.
absl::Status Route(const ScatterCall& call, const Reducer* reducer, const Tensor& sums,
                   Router& router, const Context& context) {
  const Tensor updates = router.InlineUpdates(call.updates.front());
  const int64_t size = sums.element_size();
  const bool cold = call.addressing.indices ? call.context.IsCold(sums, router.run_length())
                                            : call.context.IsColdInOrder(sums);
  if (reducer != nullptr && call.exclude_self) {
    constexpr int64_t kRowBytes = 4096;
    alignas(kCacheLine) std::byte neutral[kRowBytes];
    reducer->Fill(neutral, reducer->neutral(), kRowBytes / size);
    const auto clear = [&](const IndexBatch& batch, int /*worker*/) {
      for (int64_t at = 0, bytes = batch.length * size; at < bytes; at += kRowBytes) {
        MoveRuns(batch.TableRuns(sums, cold).From(0, at), {neutral}, batch.count,
                 std::min(kRowBytes, bytes - at));
      }
    };
    RETURN_IF_ERROR(router.Run(clear, context).status());
  }
  const bool cold_in_order = router.run_length() > 1 && call.context.IsColdInOrder(updates);
  const bool cold_updates = router.run_length() > 1 && call.context.IsCold(updates);
  const auto combine = [&](const IndexBatch& batch, int /*worker*/) {
    const Runs to =
        AsSequentialIfClose(batch.TableRuns(sums, cold), batch.count, batch.length * size);
    const Runs from = batch.DenseRuns(updates, batch.dense ? cold_updates : cold_in_order);
    if (reducer == nullptr) return MoveRuns(to, from, batch.count, batch.length * size);
    reducer->Accumulate(to, from, batch.count, batch.length);
  };
  return call.Finish(router.Run(combine, context));
}

// Each thread accumulates a share of the updates into a private copy of the target, and the copies
// are then merged. The reducer must be one for which order does not matter.
absl::Status ScatterIntoCopies(const ScatterCall& call, const Reducer& reducer, IndexSpace&& space,
                               int64_t run_cost, int workers) {
  const Tensor& target = call.target();
  const Tensor& updates = call.updates.front();
  // For a large target, one thread writes to the target itself. That saves a copy, at the price of
  // a pass to check the indices before the first write.
  const bool cold = call.context.IsCold(target);
  const int copy_count = cold ? workers - 1 : workers;
  ASSIGN_OR_RETURN(const Scratch copies,
                   Scratch::Allocate(copy_count, target.byte_size(), call.context));
  ASSIGN_OR_RETURN(Context context, cold ? call.Begin() : call.context);
  const IndexWalk walk(std::move(space));
  std::vector<uint8_t> filled(copy_count);
  const auto table_of = [&](int worker) {
    if (worker == copy_count) return target.data();
    if (std::exchange(filled[worker], 1) == 0)
      reducer.Fill(copies[worker], reducer.neutral(), target.element_count());
    return copies[worker];
  };
  std::atomic<bool> dropped = false;
  RETURN_IF_ERROR(context.ParallelFor(
      walk.units(), walk.unit_positions() * run_cost, [&](Range units, int worker) {
        std::byte* const table = table_of(worker);
        IndexBatchStorage storage;
        walk.ForEachBatch(units, [&](const IndexBatch& decoded) {
          if (decoded.inside != nullptr) dropped = true;
          const IndexBatch batch = storage.KeepInside(decoded);
          Runs to = batch.TableRuns(target, cold);
          to.base = table;
          reducer.Accumulate(to, batch.DenseRuns(updates, cold && batch.length > 1), batch.count,
                             batch.length);
        });
      }));
  RETURN_IF_ERROR(call.Finish(dropped.load()));
  if (!cold) {
    ASSIGN_OR_RETURN(context, call.Begin(/*checked=*/true));
  }
  const Combiner merge =
      reducer.combiner() == Combiner::kSubtract ? Combiner::kAdd : reducer.combiner();
  const CombineLoops loops = FindCombineLoops(merge, target.dtype());
  return context.ParallelFor(target.element_count(), workers * reducer.size(),
                             [&](Range part, int) {
                               const int64_t at = part.begin * reducer.size();
                               const Runs to{target.data() + at};
                               for (int copy = 0; copy < copy_count; ++copy) {
                                 if (filled[copy] != 0)
                                   loops.fold({to, to, {copies[copy] + at}, 1, part.size()});
                               }
                             });
}

// Accumulates in an f32 copy of the whole target.
absl::Status ScatterIntoWideCopy(const ScatterCall& call, const Reducer& reducer) {
  ASSIGN_OR_RETURN(const Tensor sums, CloneAs(Dtype::kF32, call.target(), call.context));
  Router router(call.Space(sums.layout(), /*runs_may_overlap=*/true), sums, reducer.size(),
                call.context);
  RETURN_IF_ERROR(router.Prepare(call.context).status());
  RETURN_IF_ERROR(Route(call, &reducer, sums, router, call.context));
  return call.targets.front().Assign(sums, call.context);
}

// Scatters a single window. Each element has one update, so it is widened, combined and narrowed a
// tile at a time.
absl::Status CombineOnce(const ScatterCall& call, const Reducer& reducer) {
  const Tensor& target = call.target();
  Router router(call.Space(target.layout(), /*runs_may_overlap=*/false), target, 4 * reducer.size(),
                call.context);
  ASSIGN_OR_RETURN(const Context& writing, call.Begin(router));
  const auto combine = [&](const IndexBatch& batch, int /*worker*/) {
    alignas(kCacheLine) std::byte sums[2][8 << 10];
    ForEachTile(
        batch.count, batch.length, sizeof(sums[0]) / reducer.size(),
        [&](Range rows, Range columns) {
          const int64_t skip = columns.begin * target.element_size();
          const Runs to = batch.TableRuns(target, false).From(rows.begin, skip);
          const Runs from = batch.DenseRuns(call.updates.front(), false).From(rows.begin, skip);
          reducer.Load({sums[0], columns.size() * reducer.size()}, to, rows.size(), columns.size());
          reducer.Load({sums[1], columns.size() * reducer.size()}, from, rows.size(),
                       columns.size());
          reducer.loops().fold({{sums[0]}, {sums[0]}, {sums[1]}, 1, rows.size() * columns.size()});
          reducer.Store(to, sums[0], rows.size(), columns.size());
        });
  };
  return router.Run(combine, writing).status();
}

// Applies one group of pairs. Each distinct target run gets a row of accumulators, and the columns
// are taken in as many passes as those need to fit the cache.
void AccumulateGroup(const ScatterCall& call, const Reducer& reducer, const IndexBatch& group,
                     TargetSlots& slots, std::vector<Scalar>& storage) {
  const Tensor& target = call.target();
  const Tensor& updates = call.updates.front();
  const int64_t size = reducer.size();
  const int64_t width =
      std::clamp<int64_t>(call.context.tuning.cache_bytes / (slots.size() * size), 1, group.length);
  storage.resize(
      std::max<size_t>(storage.size(), CeilDiv(slots.size() * width * size, sizeof(Scalar))));
  std::byte* const sums = AsBytes(storage.data());
  for (int64_t& count : slots.counts())
    count += (call.exclude_self ? 0 : 1) + (call.init_value ? 1 : 0);

  for (int64_t column = 0; column < group.length; column += width) {
    const int64_t length = std::min(width, group.length - column);
    const int64_t skip = column * target.element_size();
    const Runs touched{target.data() + skip, target.element_size(), slots.targets(),
                       call.context.IsCold(target)};
    if (call.exclude_self) {
      reducer.Fill(sums, reducer.neutral(), slots.size() * length);
    } else {
      reducer.Load({sums, length * size}, touched, slots.size(), length);
    }
    if (call.init_value) {
      Scalar init = reducer.Widened(call.init_value.data());
      reducer.loops().fold({{sums, size}, {sums, size}, {init.bytes}, slots.size() * length, 1});
    }
    reducer.Accumulate({sums, length * size, group.table},
                       group.DenseRuns(updates, call.context.IsCold(updates)).From(0, skip),
                       group.count, length);
    if (reducer.is_mean()) reducer.Divide(sums, slots.counts().data(), slots.size(), length);
    reducer.Store(touched, sums, slots.size(), length);
  }
}

}  // namespace

absl::Status ScatterDirectly(const ScatterCall& call, const Reducer* reducer) {
  const Tensor& target = call.target();
  const Context& context = call.context;
  IndexSpace space = call.Space(target.layout(), /*runs_may_overlap=*/true);
  if (reducer != nullptr && reducer->is_exact() && !call.exclude_self &&
      target.layout().IsContiguous()) {
    const int64_t run_cost = Context::RunCost(space.run_length * target.element_size(), false);
    const int workers = context.Parallelism(PositionCount(space.axes), run_cost);
    const int64_t copied = SaturatingProduct(target.element_count(), 4 * int64_t{workers});
    if (workers > 1 && copied <= call.updates.front().element_count()) {
      return ScatterIntoCopies(call, *reducer, std::move(space), run_cost, workers);
    }
  }
  Router router(std::move(space), target, target.element_size(), context);
  ASSIGN_OR_RETURN(const Context& writing, call.Begin(router));
  return Route(call, reducer, target, router, writing);
}

absl::Status ScatterThroughAccumulators(const ScatterCall& call, const Reducer& reducer) {
  // Giving a run its own accumulators costs about as much as widening this many more elements.
  constexpr int64_t kElementsPerSlot = 32;
  if (!call.addressing.indices && !reducer.is_mean() && !call.exclude_self)
    return CombineOnce(call, reducer);
  const IndexSpace space = call.Space(call.target().layout(), /*runs_may_overlap=*/false);
  const int64_t grouped =
      SaturatingProduct(PositionCount(space.axes), space.run_length + kElementsPerSlot);
  if (!reducer.is_mean() && !call.init_value && call.target().element_count() <= grouped) {
    return ScatterIntoWideCopy(call, reducer);
  }
  std::vector<CacheLinePadded<std::vector<Scalar>>> storage(call.context.threads->threads());
  return call.ForEachGroup(reducer.size(),
                           [&](const IndexBatch& group, TargetSlots& slots, int worker) {
                             AccumulateGroup(call, reducer, group, slots, storage[worker]);
                           });
}

}  // namespace tensorops
