// A window is reduced one dimension at a time, the outermost first. A few rows of one pass are then
// whole inputs for the passes inside it, so those run while the rows are still in the cache.
#include "core/engines/window/window_reduce.h"

#include <algorithm>
#include <cstring>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/window/window_pass.h"
#include "core/parallel/scratch.h"

namespace tensorops {
namespace {

// Returns the window with neighbouring Plain dimensions merged, and likewise Whole ones.
Window Merged(const Window& window) {
  Window merged;
  for (const WindowDim& given : window) {
    const WindowDim dim = given.Trimmed();
    if (dim == WindowDim::Plain(1)) continue;
    if (!merged.empty() && merged.back().IsPlain() && dim.IsPlain()) {
      merged.back() = WindowDim::Plain(merged.back().size * dim.size);
    } else if (!merged.empty() && merged.back().IsWhole() && dim.IsWhole()) {
      merged.back() = WindowDim::Whole(merged.back().size * dim.size);
    } else {
      merged.push_back(dim);
    }
  }
  if (merged.empty()) merged.push_back(WindowDim::Plain(1));
  return merged;
}

struct Stage {
  WindowPass pass;
  size_t dim;
};

using Stages = absl::InlinedVector<Stage, 3>;

Stages PlanStages(const Window& window, const Reducer& reducer) {
  absl::InlinedVector<size_t, 6> order;
  // A dimension that padding makes much longer waits until the others have shrunk.
  for (const bool grows : {false, true}) {
    for (size_t d = 0; d < window.size(); ++d) {
      const bool needed = !window[d].IsPlain() || window.size() == 1;
      if (needed && grows == (window[d].count / 2 > window[d].size)) order.push_back(d);
    }
  }
  Dims shape;
  for (const WindowDim& dim : window) shape.push_back(dim.size);
  Stages stages;
  for (const size_t d : order) {
    const int64_t outer = ElementCount(DimSpan(shape).first(d));
    const int64_t inner = ElementCount(DimSpan(shape).subspan(d + 1));
    WindowDim dim = window[d];
    // A long reduction with few results goes in pieces, for threads to share.
    const int64_t piece = std::max({int64_t{256}, (16 << 10) / inner, CeilDiv(dim.size, 1024)});
    if (dim.IsWhole() && outer * inner < (1 << 16) && outer < 256 && dim.size >= 4 * piece) {
      const WindowDim pieces{dim.size, CeilDiv(dim.size, piece), piece, piece};
      stages.push_back({WindowPass(reducer, outer, pieces, inner), d});
      dim = WindowDim::Whole(pieces.count);
    }
    stages.push_back({WindowPass(reducer, outer, dim, inner), d});
    shape[d] = dim.count;
  }
  return stages;
}

// Turns the last pass's accumulators into the result's elements.
class Finisher {
 public:
  Finisher(const Tensor& result, const Window& window, const Reducer& reducer,
           const Tensor& init_value, const Context& context)
      : result_(result),
        window_(window),
        reducer_(reducer),
        init_count_(init_value ? 1 : 0),
        stream_(context.ShouldBypassCache(result.byte_size(), result.byte_size())) {
    if (context.dry_run) return;
    const Scalar init = init_value ? reducer.Widened(init_value.data()) : reducer.identity();
    adds_init_ = init_value || std::memcmp(init.bytes, reducer.neutral().bytes, sizeof(init)) != 0;
    if (adds_init_)
      reducer.Fill(inits_, init,
                   std::min<int64_t>(result.element_count(), sizeof(inits_) / reducer.size()));
    if (window_.size() > 1 && window_.back().IsPlain()) {
      inner_ = window_.back().size;
      window_.pop_back();
    }
  }

  void Finish(std::byte* sums, int64_t position, int64_t count) {
    const int64_t size = reducer_.size();
    if (adds_init_) {
      const int64_t length = sizeof(inits_) / size;
      const Runs rows{sums, length * size};
      const Runs rest{rows[count / length]};
      if (count >= length) reducer_.loops().fold({rows, {inits_}, rows, count / length, length});
      reducer_.loops().fold({rest, {inits_}, rest, 1, count % length});
    }
    for (int64_t done = 0; reducer_.is_mean() && done < count;) {
      done += DivideSome(sums + done * size, position + done, count - done);
    }
    std::byte* const to = result_.data() + position * result_.element_size();
    if (sums != to) reducer_.Store({to, 0, nullptr, stream_}, sums, 1, count);
  }

  // Returns the result's memory if accumulators may be written straight to it, or else null.
  std::byte* direct() const { return reducer_.widens() || stream_ ? nullptr : result_.data(); }

 private:
  // Turns sums into means, up to the end of a line at most. Returns how many elements it has
  // divided.
  int64_t DivideSome(std::byte* sums, int64_t position, int64_t count) const {
    constexpr int64_t kMostRows = 512;
    const WindowDim& last = window_.back();
    const int64_t length = std::min(inner_ - position % inner_, count);
    const int64_t first = position / inner_ % last.count;
    const int64_t rows =
        length < inner_ ? 1 : std::min({count / inner_, last.count - first, kMostRows});
    int64_t taps = 1;
    int64_t line = position / inner_ / last.count;
    for (size_t d = window_.size() - 1; d-- > 0; line /= window_[d].count) {
      taps *= window_[d].At(line % window_[d].count).taps;
    }
    int64_t counts[kMostRows];
    last.ForEachSegment({first, first + rows}, [&](const Segment& segment) {
      for (int64_t i = 0; i < segment.outputs; ++i) {
        counts[segment.output - first + i * segment.output_step] =
            taps * segment.taps + init_count_;
      }
    });
    reducer_.Divide(sums, counts, rows, length);
    return rows * length;
  }

  alignas(kCacheLine) std::byte inits_[1024];
  const Tensor& result_;
  Window window_;
  const Reducer& reducer_;
  int64_t inner_ = 1;
  int64_t init_count_;
  bool adds_init_ = false;
  bool stream_;
};

// Returns the size of the largest intermediate that any stage makes from one output row of the
// first.
int64_t SlabBytes(absl::Span<const Stage> stages, const Reducer& reducer) {
  int64_t most = 0;
  for (const Stage& stage : stages) {
    most = std::max(most, stage.pass.rows() / stages.front().pass.rows() * stage.pass.inner());
  }
  return SaturatingProduct(most, reducer.size());
}

bool CanFuse(absl::Span<const Stage> stages, const Reducer& reducer, const Tuning& tuning) {
  const auto goes_outward = [](const Stage& a, const Stage& b) { return b.dim <= a.dim; };
  return std::ranges::adjacent_find(stages, goes_outward) == stages.end() &&
         SaturatingProduct(SlabBytes(stages, reducer), stages.front().pass.least_rows()) <=
             tuning.cache_bytes / 2;
}

// Returns the columns in a tile of a pass that is not fused with others. If it has few rows, the
// columns are divided among the threads.
int64_t TileWidth(const WindowPass& pass, int64_t size, const Context& context) {
  constexpr int64_t kNarrowest = 512;
  constexpr int64_t kWidest = 16 << 10;
  const int64_t bytes = SaturatingProduct(pass.inner(), size);
  if (pass.least_rows() > 1 || bytes <= kNarrowest) return std::min(bytes, kNarrowest) / size;
  const int workers = context.Parallelism(SaturatingProduct(pass.rows(), bytes), pass.effort());
  const int64_t share = std::min(CeilDiv(bytes, CeilDiv(workers, pass.rows())), kWidest);
  return std::min(bytes, std::max(CeilDiv(share, kCacheLine) * kCacheLine, kNarrowest)) / size;
}

// Runs the stages a tile at a time, and calls sink(accumulators, position, count) with the last
// stage's output. If `direct` is not null, the last stage writes to that position in `direct` where
// it can.
absl::Status RunTiles(absl::Span<const Stage> stages, const Tensor& source, const Reducer& reducer,
                      std::byte* direct, absl::FunctionRef<void(std::byte*, int64_t, int64_t)> sink,
                      const Context& context) {
  const WindowPass& first = stages.front().pass;
  const int64_t size = reducer.size();
  const int64_t width = stages.size() > 1 ? first.inner() : TileWidth(first, size, context);
  const int64_t slab = stages.size() > 1 ? SlabBytes(stages, reducer) : width * size;
  const int64_t row_cost = SaturatingProduct(slab, first.effort());
  const int64_t roomy =
      std::min(context.tuning.task_bytes / 4 / slab, 4 * context.tuning.task_bytes / row_cost);
  // Prefer tiles of whole lines, which have the fewest windows at an edge.
  const int64_t whole = roomy > first.line_rows() ? roomy - roomy % first.line_rows() : roomy;
  const int64_t height = std::clamp(whole, first.least_rows(), first.rows());
  int64_t pass_bytes = first.ScratchBytes(height, width);
  for (const Stage& stage : stages.subspan(1)) {
    pass_bytes =
        std::max(pass_bytes, stage.pass.ScratchBytes(stage.pass.rows(), stage.pass.inner()));
  }
  const int64_t across = CeilDiv(first.inner(), width);
  const int64_t tiles = CeilDiv(first.rows(), height) * across;
  // Passes over narrow rows take far longer than their bytes suggest.
  const bool narrow =
      stages.back().pass.inner() < kCacheLine / size && stages.back().pass.rows() > first.rows();
  const Function* const function = first.function();
  const int64_t passes =
      (narrow ? 8 : std::ssize(stages)) + (function != nullptr ? function->work() / size : 0);
  const int64_t cost = SaturatingProduct(height * passes, row_cost);
  const int workers = context.Parallelism(tiles, cost);
  const int64_t tile_stride = CeilDiv(SaturatingProduct(height, slab), kCacheLine) * kCacheLine;
  const int64_t tile_bytes = SaturatingProduct(stages.size() > 1 ? 2 : 1, tile_stride);
  ASSIGN_OR_RETURN(const Scratch& scratch,
                   Scratch::Allocate(workers, SaturatingSum(tile_bytes, pass_bytes), context));
  Scratch registers;
  if (function != nullptr) {
    ASSIGN_OR_RETURN(registers, function->AllocateRegisters(workers, context));
  }

  const auto run_tile = [&](Range rows, Range columns, int worker) {
    const int64_t row_length =
        stages.back().pass.rows() / first.rows() * stages.back().pass.inner();
    const auto output_of = [&](const WindowPass& pass, std::byte* spare) {
      const bool last =
          direct != nullptr && &pass == &stages.back().pass && columns.size() == first.inner();
      return last ? direct + rows.begin * row_length * size : spare;
    };
    std::byte* tile = output_of(first, scratch[worker]);
    first.WithRegisters(function != nullptr ? registers[worker] : nullptr)
        .Run(tile, source.data(), rows, columns, scratch[worker] + tile_bytes);
    if (columns.size() < first.inner()) {
      for (int64_t row = rows.begin; row < rows.end; ++row, tile += columns.size() * size) {
        sink(tile, row * first.inner() + columns.begin, columns.size());
      }
      return;
    }

    for (const Stage& stage : stages.subspan(1)) {
      std::byte* const next =
          output_of(stage.pass, scratch[worker] + (tile == scratch[worker] ? tile_stride : 0));
      const int64_t share = stage.pass.rows() / first.rows();
      stage.pass.Run(next, tile, {0, rows.size() * share}, {0, stage.pass.inner()},
                     scratch[worker] + tile_bytes);

      tile = next;
    }
    sink(tile, rows.begin * row_length, rows.size() * row_length);
  };
  return context.ParallelFor(tiles, cost, [&](Range range, int worker) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t row = i / across * height;
      const int64_t column = i % across * width;
      run_tile({row, std::min(first.rows(), row + height)},
               {column, std::min(first.inner(), column + width)}, worker);
    }
  });
}

}  // namespace

absl::StatusOr<Tensor> ReduceWindows(const Tensor& operand, const Window& window,
                                     const Reducer& reducer, const Tensor& init_value,
                                     const Context& context, const Function* function) {
  ASSIGN_OR_RETURN(Tensor result,
                   Tensor::Allocate({reducer.dtype(), OutputShape(window)}, *context.allocator));
  if (result.element_count() == 0) return result;
  const Window merged =
      operand.element_count() > 0 ? Merged(window) : Window{{0, result.element_count()}};
  Stages plan = PlanStages(merged, reducer);
  Tensor source = operand;
  while (!plan.front().pass.ReadElements(source, function, context.IsCold(source, 1))) {
    ASSIGN_OR_RETURN(source, Clone(operand, context));
  }
  absl::Span<const Stage> stages = plan;
  for (; stages.size() > 1 && !CanFuse(stages, reducer, context.tuning); stages.remove_prefix(1)) {
    const WindowPass& pass = stages.front().pass;
    ASSIGN_OR_RETURN(Tensor sums,
                     Tensor::Allocate({Dtype::kU8, {pass.rows(), pass.inner(), reducer.size()}},
                                      *context.allocator));
    const auto keep = [&](std::byte* tile, int64_t position, int64_t count) {
      std::byte* const to = sums.data() + position * reducer.size();
      if (tile != to) std::memcpy(to, tile, count * reducer.size());
    };
    RETURN_IF_ERROR(RunTiles(stages.first(1), source, reducer, sums.data(), keep, context));
    source = std::move(sums);
  }
  Finisher finisher(result, merged, reducer, init_value, context);
  const auto finish = [&](std::byte* tile, int64_t position, int64_t count) {
    finisher.Finish(tile, position, count);
  };
  RETURN_IF_ERROR(RunTiles(stages, source, reducer, finisher.direct(), finish, context));
  return result;
}

}  // namespace tensorops
