// StableHLO's select_and_scatter: the window engine selects, and the scatter engine combines.
#include <algorithm>

#include "core/kernels/copy.h"
#include "core/kernels/scatter.h"
#include "core/kernels/window_scan.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/windowed.h"

namespace tensorops {

Signature SelectAndScatter::signature() const {
  return {"select_and_scatter",
          {{"operand", operand}, {"source", source}, {"init_value", init_value, Use::kOptional}}};
}

absl::Status SelectAndScatter::Apply(Frame& frame) const {
  const Tensor& input = frame[operand];
  const Context& context = frame.context();
  RETURN_IF_ERROR(CheckDtype("source", frame[source], input.dtype(), 1));
  RETURN_IF_ERROR(CheckScalar("init_value", frame[init_value], input.dtype(), 3));
  ASSIGN_OR_RETURN(
      const Window window,
      CheckedWindow({window_dimensions, window_strides, {}, {}, padding_low, padding_high},
                    input.shape(), 8));
  REQUIRE(frame[source].shape() == OutputShape(window), "source has shape ",
          ToString(frame[source].shape()), ", but the windows have shape ",
          ToString(OutputShape(window)), Cite(2));
  ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(combiner, input.dtype()));

  ASSIGN_OR_RETURN(const Tensor result, Tensor::Allocate(input.type(), *context.allocator));
  Scalar wide = reducer.identity();
  Scalar narrow;
  reducer.Store({narrow.bytes}, wide.bytes, 1, 1);
  const Tensor identity(input.dtype(), {}, BorrowBuffer(narrow.bytes, sizeof(narrow)));
  RETURN_IF_ERROR(FillWith(result, frame[init_value] ? frame[init_value] : identity, context));
  if (result.element_count() == 0) return frame.Return(result);

  // Leading dimensions that the window does not cross are a batch, which threads can share freely.
  const auto crossed = std::find_if_not(window.begin(), window.end(),
                                        [](const WindowDim& dim) { return dim.IsPlain(); });
  const int64_t batch = ElementCount(DimSpan(input.shape()).first(crossed - window.begin()));
  const auto by_batch = [&](const Tensor& tensor) {
    Layout layout = Layout::RowMajor({batch, tensor.element_count() / batch});
    layout.offset = tensor.layout().offset;
    return tensor.View(layout);
  };
  ASSIGN_OR_RETURN(const Tensor positions,
                   SelectInWindows(input, window, select, input.element_count() / batch, context));
  ASSIGN_OR_RETURN(const Tensor values, Contiguous(frame[source], context));
  Addressing addressing{.indices = by_batch(positions),
                        .index_map = {1},
                        .rule = {.out_of_bounds = OutOfBounds::kDropWindow}};
  addressing.AddIndexDims();
  addressing.dims[0].table_dim = 0;
  const UpdateRule rule{reducer.combiner(),
                        /*exclude_self=*/reducer.is_mean() && !frame[init_value]};
  RETURN_IF_ERROR(
      ScatterInto({{by_batch(result)}}, {by_batch(values)}, addressing, rule, {}, context));
  return frame.Return(result);
}

}  // namespace tensorops
