// Leading dimensions that the window does not cross are a batch of slabs. A few slabs at a time are
// filled, selected in and scattered into, so that they stay in the cache throughout.
#include "core/kernels/window_scatter.h"

#include <algorithm>

#include "core/kernels/copy.h"
#include "core/kernels/scatter.h"
#include "core/kernels/window_scan.h"
#include "core/tensor/status.h"

namespace tensorops {
namespace {

// Some slabs of a contiguous tensor, each with this shape.
Tensor Slabs(const Tensor& tensor, Range slabs, DimSpan slab_shape) {
  Dims shape = {slabs.size()};
  shape.insert(shape.end(), slab_shape.begin(), slab_shape.end());
  Layout layout = Layout::RowMajor(shape);
  layout.offset = tensor.layout().offset + slabs.begin * ElementCount(slab_shape);
  return tensor.View(layout);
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
  const UpdateRule rule{reducer.combiner(), /*exclude_self=*/reducer.is_mean() && !init_value};

  const auto crossed = std::find_if_not(window.begin(), window.end(),
                                        [](const WindowDim& dim) { return dim.IsPlain(); });
  const DimSpan slab_shape = DimSpan(input.shape()).subspan(crossed - window.begin());
  const int64_t slab_size = ElementCount(slab_shape);
  const int64_t batch = input.element_count() / slab_size;
  const int64_t slab_windows = values.element_count() / batch;
  const int64_t group = context.threads->threads() * CeilDiv(context.tuning.cache_bytes / 2 + 1,
                                                             slab_size * input.element_size());
  Window group_window = {WindowDim()};
  group_window.insert(group_window.end(), crossed, window.end());
  Context cached = context;
  cached.tuning.stream_bytes = INT64_MAX;

  for (int64_t first = 0; first < batch; first += group) {
    // In a dry run, the first group and the last stand for all.
    if (context.dry_run && first > 0) first = (batch - 1) / group * group;
    RETURN_IF_ERROR(context.CheckInterrupt());
    const Range slabs{first, std::min(batch, first + group)};
    const Destination target(Slabs(result, slabs, {slab_size}));
    RETURN_IF_ERROR(FillWith(target.tensor, start, cached));
    group_window.front() = WindowDim::Plain(slabs.size());
    ASSIGN_OR_RETURN(
        const Tensor positions,
        SelectInWindows(Slabs(input, slabs, slab_shape), group_window, select, slab_size, cached));
    Addressing addressing{.indices = Slabs(positions, {0, slabs.size()}, {slab_windows}),
                          .index_map = {1},
                          .rule = {.out_of_bounds = OutOfBounds::kDropWindow}};
    addressing.AddIndexDims();
    addressing.dims.front().table_dim = 0;
    RETURN_IF_ERROR(ScatterInto({&target, 1}, {Slabs(values, slabs, {slab_windows})}, addressing,
                                rule, {}, cached));
  }
  return result;
}

}  // namespace tensorops
