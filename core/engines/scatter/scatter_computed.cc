// Scatters with a user's computation. It is evaluated over many updates at once, so those must have
// distinct targets: a batch is applied in rounds, each target's first update in the first round.
#include <algorithm>
#include <numeric>
#include <vector>

#include "core/base/status.h"
#include "core/engines/scatter/router.h"
#include "core/engines/scatter/scatter_methods.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"

namespace tensorops {
namespace {

// Applies pairs whose targets are distinct. A null `batch.dense` stands for the init value.
void ApplyDistinct(const ScatterCall& call, const Function& function, std::byte* registers,
                   const IndexBatch& batch, int64_t prefetchable) {
  ForEachTile(batch.count, batch.length, Function::kLanes, [&](Range rows, Range columns) {
    // The next tile's rows are fetched while this one is evaluated.
    const int64_t ahead = std::min(prefetchable, rows.end + std::min<int64_t>(rows.size(), 64));
    for (size_t t = 0; t < call.targets.size(); ++t) {
      const Tensor& target = call.targets[t].tensor;
      const int64_t size = target.element_size();
      const int64_t bytes = columns.size() * size;
      const bool cold = call.context.IsCold(target);
      const Runs old_runs =
          batch.TableRuns(target, cold && bytes < kCacheLine).From(0, columns.begin * size);
      MoveRuns({function.Old(registers, t), bytes}, old_runs.From(rows.begin), rows.size(), bytes);
      if (batch.dense == nullptr) {
        MoveRuns({function.New(registers, t), size}, {call.init_value.data()},
                 rows.size() * columns.size(), size);
        continue;
      }
      const Runs new_runs = batch.DenseRuns(call.updates[t], false).From(0, columns.begin * size);
      MoveRuns({function.New(registers, t), bytes}, new_runs.From(rows.begin), rows.size(), bytes);
      for (int64_t i = rows.end; cold && i < ahead; ++i) {
        PrefetchRun(old_runs[i], bytes);
        PrefetchRun(new_runs[i], bytes);
      }
    }
    function.Evaluate(registers, rows.size() * columns.size());
    for (size_t t = 0; t < call.targets.size(); ++t) {
      const Tensor& target = call.targets[t].tensor;
      const int64_t bytes = columns.size() * target.element_size();
      MoveRuns(
          batch.TableRuns(target, false).From(rows.begin, columns.begin * target.element_size()),
          {function.Result(registers, t), bytes}, rows.size(), bytes);
    }
  });
}

// Applies a batch whose targets may repeat, as several rounds of distinct targets. If `targets` is
// not null, the batch's table entries are indices into it rather than offsets.
void ApplyInRounds(const ScatterCall& call, const Function& function, std::byte* registers,
                   const IndexBatch& batch, const int64_t* targets, TargetSlots& slots) {
  IndexBatchStorage sorted;
  uint16_t round_of[kBatchSize];
  uint16_t ends[kBatchSize + 1];
  for (int64_t first = 0; first < batch.count; first += kBatchSize) {
    const int64_t count = std::min(kBatchSize, batch.count - first);
    std::fill_n(ends, count + 1, 0);
    slots.Reset(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t slot = slots.Add(batch.table[first + i]);
      round_of[i] = slots.counts()[slot] - 1;
      ++ends[round_of[i] + 1];
    }
    std::partial_sum(ends, ends + count + 1, ends);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = ends[round_of[i]]++;
      const int64_t entry = batch.table[first + i];
      sorted.table[place] = targets != nullptr ? targets[entry] : entry;
      sorted.dense[place] = batch.DenseAt(first + i);
    }
    for (int64_t round = 0, begin = 0; begin < count; begin = ends[round++]) {
      const IndexBatch distinct{ends[round] - begin, batch.length, sorted.table + begin,
                                sorted.dense + begin};
      ApplyDistinct(call, function, registers, distinct, count - begin);
    }
  }
}

}  // namespace

absl::Status ScatterWithFunction(const ScatterCall& call, const Function& function) {
  const Context& context = call.context;
  std::vector<CacheLinePadded<TargetSlots>> slots(context.threads->threads());
  if (call.init_value) {
    ASSIGN_OR_RETURN(const Scratch registers,
                     function.AllocateRegisters(context.threads->threads(), context));
    return call.ForEachGroup(0, [&](const IndexBatch& group, TargetSlots& touched, int worker) {
      ApplyDistinct(call, function, registers[worker],
                    {touched.size(), group.length, touched.targets()}, 0);
      ApplyInRounds(call, function, registers[worker], group, touched.targets(), slots[worker]);
    });
  }
  constexpr int64_t kEffort = 32;
  IndexSpace space = call.Space(call.target().layout(), /*runs_may_overlap=*/false);
  Router router(std::move(space), call.target(), kEffort, context);
  ASSIGN_OR_RETURN(const Scratch registers, function.AllocateRegisters(router.workers(), context));
  ASSIGN_OR_RETURN(const Context writing, call.Begin(router));
  const auto apply = [&](const IndexBatch& batch, int worker) {
    ApplyInRounds(call, function, registers[worker], batch, nullptr, slots[worker]);
  };
  return call.Finish(router.Run(apply, writing));
}

}  // namespace tensorops
