#include "core/engines/scatter/router.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "core/base/status.h"

namespace tensorops {
namespace {

// Up to this many threads each read every index. With more, partitioning the indices is cheaper.
constexpr int kMostScanningThreads = 4;
constexpr int64_t kTasksPerThread = 4;

// The smallest contiguous part of a table that one thread should own.
int64_t GranuleBytes(const Tuning& tuning) { return tuning.task_bytes / 64; }

}  // namespace

Router::Router(IndexSpace&& space, const Tensor& table, int64_t effort, const Context& context)
    : walk_(std::move(space)) {
  const IndexSpace& merged = walk_.space();
  const Tuning& tuning = context.tuning;
  const int64_t positions = walk_.units() * walk_.unit_positions();
  const int64_t run_effort = merged.run_length * effort;
  const bool cold = context.IsCold(table, merged.run_length);
  work_ = SaturatingProduct(positions, Context::RunCost(run_effort, cold));
  workers_ = context.Parallelism(work_, 1);
  if (workers_ == 1) return;
  ChooseSplit(table.element_size(), tuning);
  if (split_axis_) {
    workers_ = static_cast<int>(std::min<int64_t>(context.threads->threads(), tasks_));
    return;
  }
  tries_bands_ = context.IsWorthWakingThreads(work_);
  const int64_t granule = GranuleBytes(tuning) / table.element_size();
  // For short runs in a cached table, filtering out a thread's own pairs costs as much as applying
  // them all.
  const bool choosing_costs_more = !cold && run_effort < kCacheLine / 2;
  if (!tries_bands_) {
    workers_ = 1;
  } else if (workers_ <= kMostScanningThreads) {
    if (choosing_costs_more) return;
    tasks_ = workers_;
    ownership_.emplace(merged, granule, workers_);
  } else {
    round_units_ =
        std::min(walk_.units(), CeilDiv(workers_ * tuning.task_bytes / 2, walk_.unit_positions()));
    ownership_.emplace(merged, granule, static_cast<int>(workers_ * kTasksPerThread));
    workers_ = std::min(context.threads->threads(), ownership_->owners());
  }
}

absl::StatusOr<bool> Router::Prepare(const Context& context) {
  bool all_inside = false;
  if (tries_bands_ && !context.dry_run && Bands::LooksSorted(walk_)) {
    ASSIGN_OR_RETURN(Bands bands, Bands::Build(walk_, workers_, context));
    all_inside = !bands.any_outside();
    if (bands.IsWorthwhile()) bands_ = std::move(bands);
  }
  if (bands_ || round_units_ == 0) return all_inside;
  ASSIGN_OR_RETURN(
      partition_, Partition::Allocate(round_units_ * walk_.unit_positions(), *ownership_, context));
  return all_inside;
}

void Router::ChooseSplit(int64_t element_size, const Tuning& tuning) {
  const IndexSpace& space = walk_.space();
  bool outermost = true;
  for (size_t d = 0; d <= space.axes.size(); ++d) {
    const Axis run{
        space.run_length, {1, 1, 0}, space.overlap_stretch == 0 ? kDisjointAxis : kWindowAxis};
    const Axis& axis = d < space.axes.size() ? space.axes[d] : run;
    outermost &= axis.kind == kDisjointAxis;
    if (axis.kind != kDisjointAxis) continue;
    const int64_t bytes = axis.size * std::abs(axis.strides[kTable]) * element_size;
    const int64_t most = std::min(axis.size, bytes / std::max<int64_t>(GranuleBytes(tuning), 1));
    // Only an outermost axis is cut into more tasks than there are workers, since each part of an
    // inner axis walks all of the outer ones.
    const int64_t each = outermost ? work_ / workers_ / (16 * tuning.task_bytes) : 1;
    const int64_t tasks = std::min(most, workers_ * std::clamp<int64_t>(each, 1, kTasksPerThread));
    const int64_t longest = tasks == 0 ? 0 : CeilDiv(tasks, workers_) * CeilDiv(axis.size, tasks);
    // An uneven split leaves threads idle. Accept one whose longest share is 1.5 times the average,
    // or 2.5 times where the alternative is the costlier partitioning.
    const int64_t tolerance = workers_ <= kMostScanningThreads ? 3 : 5;
    if (tasks > 1 && 2 * longest * workers_ <= tolerance * axis.size) {
      split_axis_ = d;
      tasks_ = tasks;
      return;
    }
  }
}

absl::StatusOr<bool> Router::Run(Sink sink, const Context& context) {
  if (bands_) return RunBands(sink, context);
  if (partition_) return RunPartitioned(sink, context);
  std::atomic<bool> dropped = false;
  const auto apply = [&](const IndexWalk& walk, int64_t task, int worker) {
    IndexBatchStorage storage;
    return walk.Traverse({0, walk.units()}, context, [&](const IndexBatch& decoded) {
      if (decoded.inside != nullptr) dropped = true;
      IndexBatch batch = storage.KeepInside(decoded);
      if (ownership_) {
        alignas(kCacheLine) uint8_t mine[kBatchSize];
        ownership_->Mark(batch, static_cast<int>(task), mine);
        batch = storage.Keep(batch, mine);
      }
      sink(batch, worker);
    });
  };
  RETURN_IF_ERROR(context.TryTasks(
      tasks_,
      [&](int64_t task, int worker) {
        if (!split_axis_) return apply(walk_, task, worker);
        const IndexSpace& space = walk_.space();
        const size_t d = *split_axis_;
        const int64_t size = d < space.axes.size() ? space.axes[d].size : space.run_length;
        return apply(IndexWalk(space.Narrowed(d, Range::Part(size, task, tasks_))), task, worker);
      },
      work_));
  return dropped.load();
}

absl::StatusOr<bool> Router::RunBands(Sink sink, const Context& context) {
  RETURN_IF_ERROR(context.TryTasks(bands_->count(), [&](int64_t band, int worker) {
    return bands_->Traverse(band, context, [&](const IndexBatch& batch) { sink(batch, worker); });
  }));
  return bands_->any_outside();
}

absl::StatusOr<bool> Router::RunPartitioned(Sink sink, const Context& context) {
  bool dropped = false;
  for (int64_t unit = 0; !context.dry_run && unit < walk_.units(); unit += round_units_) {
    const Range round{unit, std::min(walk_.units(), unit + round_units_)};
    ASSIGN_OR_RETURN(const bool round_dropped, partition_->Fill(walk_, round, context));
    dropped |= round_dropped;
    RETURN_IF_ERROR(context.RunTasks(partition_->buckets(), [&](int64_t bucket, int worker) {
      sink(partition_->Bucket(bucket), worker);
    }));
  }
  return dropped;
}

}  // namespace tensorops
