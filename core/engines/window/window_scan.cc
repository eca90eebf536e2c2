#include "core/engines/window/window_scan.h"

#include <algorithm>
#include <cstring>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/index/index_walk.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"
#include "core/engines/vector/select.h"

namespace tensorops {
namespace {

constexpr int64_t kLanes = Function::kLanes;

// Up to kLanes windows whose taps have the same offsets, so that they can be processed side by
// side. They are given as runs of adjacent windows.
struct WindowTile {
  IndexBatch runs;  // Pairs each window's first tap in the input with its place in the result.
  Range rows;
  Range columns;
  absl::Span<const Axis> taps;
  int64_t tap_count;
  const Context& context;
  absl::Status& status;  // The status of the task that visits this tile. An interrupt sets it.

  int64_t lanes() const { return rows.size() * columns.size(); }

  // Calls visit(offset from the first tap) for each tap in order, until an interrupt.
  template <typename Visit>
  void ForEachTap(Visit visit) const {
    constexpr int64_t kTapsBetweenPolls = 1024;
    Cursor tap(taps);
    for (int64_t t = 1; t <= tap_count && status.ok(); ++t, tap.Next()) {
      visit(tap.offsets()[0]);
      if (t % kTapsBetweenPolls == 0) status = context.CheckInterrupt();
    }
  }

  void Read(std::byte* lanes, const Tensor& input, int64_t tap_offset) const {
    const int64_t size = input.element_size();
    const int64_t bytes = columns.size() * size;
    const Runs from = runs.TableRuns(input, false).From(0, (columns.begin + tap_offset) * size);
    MoveRuns({lanes, bytes}, from.From(rows.begin), rows.size(), bytes);
    const int64_t next_end = bytes < kCacheLine ? 0 : std::min(runs.count, rows.end + rows.size());
    for (int64_t row = rows.end; row < next_end; ++row) PrefetchRun(from[row], bytes);
  }

  void Write(const Tensor& result, std::byte* lanes) const {
    const int64_t size = result.element_size();
    MoveRuns(runs.DenseRuns(result, false).From(rows.begin, columns.begin * size),
             {lanes, columns.size() * size}, rows.size(), columns.size() * size);
  }
};

// Cuts the outputs into boxes, one for each choice of a segment in every dimension, and those into
// tiles.
class WindowTiler {
 public:
  using Visitor = absl::FunctionRef<void(const WindowTile&, int)>;

  WindowTiler(const Window& window, const Layout& input, const Context& context)
      : window_(window),
        input_(input),
        output_(Layout::RowMajor(OutputShape(window))),
        context_(context) {
    const int64_t threads = context.threads->threads();
    int64_t cost = 8;
    for (size_t d = 0; d < window.size(); ++d) {
      cost = SaturatingProduct(cost, std::clamp<int64_t>(window[d].size, 1, window[d].window));
      const bool enough = window[split_].count >= 4 * threads;
      if (!enough && window[d].count > window[split_].count) split_ = d;
    }
    const int64_t outputs = ElementCount(output_.shape);
    work_ = SaturatingProduct(outputs, cost);
    const int64_t worth = work_ / (2 * context.tuning.task_bytes);
    if (!window.empty())
      tasks_ = std::clamp<int64_t>(
          std::min(worth, threads * (threads > 1 && context.IsWorthWakingThreads(work_) ? 8 : 1)),
          1, window[split_].count);
  }

  int workers() const {
    return static_cast<int>(std::min<int64_t>(tasks_, context_.threads->threads()));
  }

  absl::Status Run(Visitor visit) const {
    return context_.TryTasks(
        tasks_,
        [&](int64_t task, int worker) {
          Task state{task, worker, visit};
          Descend(0, {}, state);
          return state.status;
        },
        work_);
  }

 private:
  struct Box {
    IndexSpace windows;
    Axes taps;
    bool is_padding = false;
  };

  struct Task {
    int64_t index;
    int worker;
    Visitor visit;
    absl::Status status;
  };

  void Descend(size_t d, const Box& box, Task& task) const {
    if (!task.status.ok()) return;
    if (d == window_.size()) return VisitBox(box, task);
    const int64_t count = window_[d].count;
    const Range outputs = d == split_ ? Range::Part(count, task.index, tasks_) : Range{0, count};
    window_[d].ForEachSegment(outputs, [&](const Segment& segment) {
      Box inner = box;
      inner.windows.origin[kTable] += segment.input * input_.strides[d];
      inner.windows.origin[kDense] += segment.output * output_.strides[d];
      AppendAxis(inner.windows.axes, {segment.outputs,
                                      {segment.input_step * input_.strides[d],
                                       segment.output_step * output_.strides[d]}});
      inner.is_padding |= segment.taps == 0;
      if (segment.taps > 0)
        AppendAxis(inner.taps, {segment.taps, {segment.tap_step * input_.strides[d]}});
      Descend(d + 1, inner, task);
    });
  }

  void VisitBox(Box box, Task& task) const {
    box.windows.FormRun(/*may_overlap=*/false);
    const int64_t tap_count = box.is_padding ? 0 : PositionCount(box.taps);
    const IndexWalk walk(std::move(box.windows));
    walk.ForEachBatch({0, walk.units()}, [&](const IndexBatch& batch) {
      ForEachTile(batch.count, batch.length, kLanes, [&](Range rows, Range columns) {
        if (task.status.ok()) task.status = context_.CheckInterrupt();
        if (!task.status.ok()) return;
        task.visit({batch, rows, columns, box.taps, tap_count, context_, task.status}, task.worker);
      });
    });
  }

  const Window& window_;
  const Layout& input_;
  Layout output_;
  const Context& context_;
  size_t split_ = 0;
  int64_t work_;
  int64_t tasks_ = 1;
};

// Turns offsets from each window's first tap into positions in the input.
template <typename Position>
void AddWindowPositions(Position* chosen, const WindowTile& tile) {
  const int64_t length = tile.columns.size();
  for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row, chosen += length) {
    const int64_t first = tile.runs.table[row] + tile.columns.begin;
    for (int64_t i = 0; i < length; ++i) chosen[i] += static_cast<Position>(first + i);
  }
}

bool TrySelectInOnePass(const WindowTile& tile, const Tensor& source, Select select,
                        const Tensor& positions) {
  constexpr int64_t kMostTaps = 128;
  if (tile.tap_count == 0 || tile.tap_count > kMostTaps || positions.dtype() != Dtype::kI32)
    return false;
  absl::InlinedVector<int64_t, kMostTaps> taps;
  tile.ForEachTap([&](int64_t tap) { taps.push_back(tap); });
  int64_t firsts[kLanes];
  Shift(firsts, tile.runs.table + tile.rows.begin, tile.columns.begin, tile.rows.size());
  return TrySelectInRuns(
      select, source.dtype(),
      {source.data(), {firsts, static_cast<size_t>(tile.rows.size())}, tile.columns.size(), taps},
      tile.runs.DenseRuns(positions, false)
          .From(tile.rows.begin, tile.columns.begin * positions.element_size()));
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> FoldWindows(absl::Span<const Tensor> inputs,
                                                absl::Span<const Tensor> init_values,
                                                const Window& window, const Function& function,
                                                const Context& context) {
  std::vector<Tensor> sources;
  std::vector<Tensor> results;
  for (const Tensor& input : inputs) {
    ASSIGN_OR_RETURN(sources.emplace_back(), Contiguous(input, context));
    ASSIGN_OR_RETURN(results.emplace_back(),
                     Tensor::Allocate({input.dtype(), OutputShape(window)}, *context.allocator));
  }
  if (results.front().element_count() == 0) return results;
  const Layout layout = Layout::RowMajor(inputs.front().shape());
  const WindowTiler tiler(window, layout, context);
  ASSIGN_OR_RETURN(const Scratch scratch, function.AllocateRegisters(tiler.workers(), context));
  RETURN_IF_ERROR(tiler.Run([&](const WindowTile& tile, int worker) {
    std::byte* const registers = scratch[worker];
    for (size_t i = 0; i < sources.size(); ++i) {
      const int64_t size = sources[i].element_size();
      MoveRuns({function.Old(registers, i), size}, {init_values[i].data()}, tile.lanes(), size);
    }
    tile.ForEachTap([&](int64_t tap) {
      for (size_t i = 0; i < sources.size(); ++i)
        tile.Read(function.New(registers, i), sources[i], tap);
      function.Evaluate(registers, tile.lanes());
      for (size_t i = 0; i < sources.size(); ++i) {
        std::memcpy(function.Old(registers, i), function.Result(registers, i),
                    tile.lanes() * sources[i].element_size());
      }
    });
    for (size_t i = 0; i < sources.size(); ++i) tile.Write(results[i], function.Old(registers, i));
  }));
  return results;
}

absl::StatusOr<Tensor> SelectInWindows(const Tensor& operand, const Window& window, Select select,
                                       const Context& context) {
  const Dtype position_dtype = operand.element_count() <= INT32_MAX ? Dtype::kI32 : Dtype::kI64;
  ASSIGN_OR_RETURN(Tensor positions,
                   Tensor::Allocate({position_dtype, OutputShape(window)}, *context.allocator));
  if (positions.element_count() == 0) return positions;
  ASSIGN_OR_RETURN(const Tensor source, Contiguous(operand, context));
  const Dtype compared = IsHalf(source.dtype()) ? Dtype::kF32 : source.dtype();
  const SelectLoop keep_selected = FindSelectLoop(compared, position_dtype);
  const Layout layout = Layout::RowMajor(source.shape());
  RETURN_IF_ERROR(
      WindowTiler(window, layout, context).Run([&](const WindowTile& tile, int /*worker*/) {
        if (tile.columns.size() > 1 && TrySelectInOnePass(tile, source, select, positions)) return;
        alignas(kCacheLine) std::byte best[kLanes * sizeof(Scalar)];
        alignas(kCacheLine) std::byte next[kLanes * sizeof(Scalar)];
        alignas(kCacheLine) std::byte halves[kLanes * sizeof(F16)];
        alignas(kCacheLine) int64_t chosen[kLanes];
        std::memset(chosen, tile.tap_count == 0 ? 0xff : 0,
                    tile.lanes() * positions.element_size());
        tile.ForEachTap([&](int64_t tap) {
          std::byte* const lanes = tap == 0 ? best : next;
          tile.Read(IsHalf(source.dtype()) ? halves : lanes, source, tap);
          if (IsHalf(source.dtype()))
            ConvertElements(compared, lanes, source.dtype(), halves, tile.lanes());
          if (tap > 0) keep_selected(select, best, AsBytes(chosen), next, tap, tile.lanes());
        });
        if (tile.tap_count > 0 && position_dtype == Dtype::kI32) {
          AddWindowPositions(reinterpret_cast<int32_t*>(chosen), tile);
        } else if (tile.tap_count > 0) {
          AddWindowPositions(chosen, tile);
        }
        tile.Write(positions, AsBytes(chosen));
      }));
  return positions;
}

}  // namespace tensorops
