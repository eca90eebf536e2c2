// Leading dimensions that the window does not cross are a batch. A slab is one entry of that batch,
// such as an image, and slabs share no element. So a thread takes a few slabs at a time, or a band
// of rows in one, and does the fill, the selection and the scatter while they are in its cache.
#include "core/engines/window/window_scatter.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/scatter/scatter.h"
#include "core/engines/window/window_scan.h"

namespace tensorops {
namespace {

// Some of a contiguous tensor's elements, as a vector.
Tensor Flat(const Tensor& tensor, Range elements) {
  return tensor.View({{elements.size()}, {1}, tensor.layout().offset + elements.begin});
}

// Multiplies each allocation by the number of workers, so that a dry run of one worker plans memory
// for all.
class EveryWorkerAllocator final : public Allocator {
 public:
  EveryWorkerAllocator(Allocator& allocator, int workers)
      : allocator_(allocator), workers_(workers) {}

  absl::StatusOr<BufferPtr> Allocate(int64_t size) override {
    return allocator_.Allocate(SaturatingProduct(size, workers_));
  }

 private:
  Allocator& allocator_;
  int workers_;
};

struct SlabScatter {
  const Tensor& input;
  const Tensor& values;
  const Tensor& result;
  const Tensor& start;
  Select select;
  UpdateRule rule;
  Window window;  // Its first dimension is the batch of slabs, and the others are a slab's.
  int64_t band;   // The windows in a band, along a slab's first dimension.

  absl::Status Run(Range slabs, const Context& context) const {
    const int64_t slab_size = input.element_count() / window[0].size;
    const int64_t slab_windows = values.element_count() / window[0].size;
    const Range elements{slabs.begin * slab_size, slabs.end * slab_size};
    const Destination target(Flat(result, elements));
    Window part = window;
    part[0] = WindowDim::Plain(slabs.size());
    Dims shape;
    for (const WindowDim& dim : part) shape.push_back(dim.size);
    Layout layout = Layout::RowMajor(shape);
    layout.offset = input.layout().offset + elements.begin;
    const Tensor source = input.View(layout);

    const WindowDim& rows = window[1];
    int64_t filled = 0;
    for (int64_t first = 0;; first += band) {
      part[1].count = std::min(band, rows.count - first);
      part[1].padding_low = static_cast<int64_t>(
          std::max<Int128>(rows.padding_low - Int128{first} * rows.stride, -rows.size));
      const int64_t end = first + part[1].count;
      const Int128 reach = Int128{end - 1} * rows.stride + rows.window - rows.padding_low;
      const int64_t reached = end == rows.count
                                  ? elements.size()
                                  : static_cast<int64_t>(std::clamp<Int128>(reach, 0, rows.size)) *
                                        (slab_size / rows.size);
      RETURN_IF_ERROR(
          FillWith(Flat(target.tensor, {std::exchange(filled, reached), reached}), start, context));

      ASSIGN_OR_RETURN(const Tensor& positions, SelectInWindows(source, part, select, context));
      const int64_t count = positions.element_count();
      const int64_t done =
          slabs.begin * slab_windows + (first == 0 ? 0 : first * (slab_windows / rows.count));
      Addressing addressing{.indices = Flat(positions, {0, count}),
                            .linear = true,
                            .rule = {.out_of_bounds = OutOfBounds::kDropWindow}};
      addressing.AddIndexDims();
      RETURN_IF_ERROR(ScatterInto({&target, 1}, {Flat(values, {done, done + count})}, addressing,
                                  rule, {}, context));
      if (context.dry_run || end == rows.count) return absl::OkStatus();
    }
  }
};

Window OverSlabs(const Window& window) {
  Window slabs = {WindowDim::Plain(1)};
  for (const WindowDim& dim : window) {
    if (slabs.size() == 1 && dim.IsPlain()) {
      slabs[0] = WindowDim::Plain(slabs[0].size * dim.size);
    } else {
      slabs.push_back(dim);
    }
  }
  if (slabs.size() == 1) slabs.push_back(WindowDim::Plain(1));
  return slabs;
}

}  // namespace

absl::StatusOr<Tensor> SelectAndScatterWindows(const Tensor& operand, const Tensor& source,
                                               const Tensor& init_value, const Window& window,
                                               Select select, const Reducer& reducer,
                                               const Context& context) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(operand.type(), *context.allocator));
  if (result.element_count() == 0) return result;
  ASSIGN_OR_RETURN(const Tensor input, Contiguous(operand, context));
  ASSIGN_OR_RETURN(const Tensor values, Contiguous(source, context));
  Scalar wide = reducer.identity();
  Scalar narrow;
  reducer.Store({narrow.bytes}, wide.bytes, 1, 1);
  const Tensor start = init_value
                           ? init_value
                           : Tensor(input.dtype(), {}, BorrowBuffer(narrow.bytes, sizeof(narrow)));
  SlabScatter scatter{input,
                      values,
                      result,
                      start,
                      select,
                      {reducer.combiner(), /*exclude_self=*/reducer.is_mean() && !init_value},
                      OverSlabs(window)};
  scatter.band = std::max<int64_t>(scatter.window[1].count, 1);

  const int64_t batch = scatter.window[0].size;
  const int64_t slab_bytes = input.byte_size() / batch;
  const int64_t slab_cost = SaturatingProduct(values.element_count() / batch + 1, 4 * kRunCost);
  const int workers = context.Parallelism(batch, slab_cost);
  const int64_t cached_bytes = context.tuning.cache_bytes / 4 + 1;
  const int64_t group = std::clamp<int64_t>(cached_bytes / slab_bytes, 1, CeilDiv(batch, workers));
  const int64_t groups = CeilDiv(batch, group);
  // With too few slabs to keep the threads busy, they all work on one slab at a time.
  const bool shares =
      2 * batch <= context.threads->threads() && context.Parallelism(slab_cost, 1) > 1;
  Context each = context;
  each.tuning.stream_bytes = INT64_MAX;
  if (!shares) each.threads = &OneThread();
  // A large slab is done in bands, unless the reducer widens or averages. Its accumulators last for
  // only one scatter, which must then see all of an element's updates.
  if (!shares && slab_bytes > cached_bytes && !reducer.widens() && !reducer.is_mean()) {
    scatter.band = CeilDiv(scatter.band, CeilDiv(slab_bytes, cached_bytes));
  }
  const auto run = [&](int64_t i, int /*worker*/) {
    return scatter.Run({i * group, std::min(batch, (i + 1) * group)}, each);
  };
  if (context.dry_run) {
    EveryWorkerAllocator allocator(
        *context.allocator,
        shares ? 1 : static_cast<int>(std::min<int64_t>(groups, context.threads->threads())));
    each.allocator = &allocator;
    // The groups have only two sizes, so the first and the last plan memory for all.
    RETURN_IF_ERROR(run(0, 0));
    RETURN_IF_ERROR(run(groups - 1, 0));
    return result;
  }
  Context outer = context;
  if (shares) outer.threads = &OneThread();
  RETURN_IF_ERROR(outer.TryTasks(groups, run, SaturatingProduct(batch, slab_cost)));
  return result;
}

}  // namespace tensorops
