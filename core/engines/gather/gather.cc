#include "core/engines/gather/gather.h"

#include <atomic>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/index/index_walk.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"
#include "core/tensor/element.h"

namespace tensorops {
namespace {

// Returns the axis of elements that is copied for each position of the walk. Usually that is the
// space's run of adjacent elements. If the innermost axis reads every second or third element,
// vector code can copy it too, so it is removed from `space` and returned instead.
Axis TakeRow(IndexSpace& space) {
  if (space.run_length == 1 && !space.axes.empty()) {
    const Axis& last = space.axes.back();
    const bool close = last.strides == Offsets{2, 1, 0} || last.strides == Offsets{3, 1, 0};
    if (close && last.size >= kFewestPicked) return PopAxis(space.axes);
  }
  return {space.run_length, {1, 1}};
}

}  // namespace

absl::StatusOr<Tensor> GatherFrom(const Tensor& table, const Addressing& addressing,
                                  const Tensor& fill_value, const Context& context) {
  ASSIGN_OR_RETURN(Tensor result,
                   Tensor::Allocate({table.dtype(), addressing.DenseShape()}, *context.allocator));
  if (context.dry_run) return result;
  if (table.element_count() == 0 || result.element_count() == 0) {
    RETURN_IF_ERROR(CheckIndices(addressing, table.shape(), context));
    RETURN_IF_ERROR(FillWith(result, fill_value, context));
    return result;
  }

  IndexSpace space = IndexSpace::Of(addressing, table.layout(), result.layout().strides);
  const Axis row = TakeRow(space);
  const IndexWalk walk(std::move(space));
  const int64_t size = table.element_size();
  const int64_t length = row.size;
  const int64_t step = row.strides[kTable] * size;
  const bool cold = context.IsCold(table, length);
  const int64_t runs = walk.units() * walk.unit_positions();
  const int64_t read = SaturatingProduct(runs, length * step + kCacheLine);
  const bool stream =
      context.ShouldBypassCache(result.byte_size(), std::min(read, table.byte_size()));
  Scalar zero;
  const Runs fill{fill_value ? fill_value.data() : zero.bytes};
  std::atomic<bool> refused = false;

  const auto move = [&](Range units, Range columns) {
    walk.ForEachBatch(units, [&](const IndexBatch& batch) {
      const Runs to = batch.DenseRuns(result, stream).From(0, columns.begin * size);
      const Runs from = batch.TableRuns(table, cold).From(0, columns.begin * step);
      const int64_t bytes = columns.size() * size;
      if (step == size) {
        MoveRuns(to, AsSequentialIfClose(from, batch.count, bytes), batch.count, bytes);
      } else {
        MoveLines({to.base, size, nullptr, stream}, {from.base, step, nullptr, cold},
                  columns.size(), size, {batch.count, to.step, size, batch.table});
      }
      if (batch.inside == nullptr) return;
      if (addressing.rule.out_of_bounds == OutOfBounds::kError) return refused.store(true);
      for (int64_t i = 0; i < batch.count; ++i) {
        if (batch.inside[i] == 0) MoveRuns({to[i], size}, fill, columns.size(), size);
      }
    });
  };
  // Long runs are cut into pieces, so that a few of them still keep every thread busy.
  const int64_t pieces = std::clamp<int64_t>(length * size / context.tuning.task_bytes, 1, length);
  const int64_t run_cost = Context::RunCost(length * step / pieces, cold);
  RETURN_IF_ERROR(context.ParallelFor(
      walk.units() * pieces, walk.unit_positions() * run_cost, [&](Range range, int /*worker*/) {
        if (pieces == 1) return move(range, {0, length});
        for (int64_t i = range.begin; i < range.end; ++i) {
          move({i / pieces, i / pieces + 1}, Range::Part(length, i % pieces, pieces));
        }
      }));
  if (refused) RETURN_IF_ERROR(CheckIndices(addressing, table.shape(), context));
  return result;
}

}  // namespace tensorops
