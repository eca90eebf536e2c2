// StableHLO's select_and_scatter.
#include "core/engines/window/window_scatter.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/windowed.h"

namespace tensorops {

absl::Status SelectAndScatter::Apply(Frame& frame) const {
  const Tensor& input = frame[operand];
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

  return frame.Return(SelectAndScatterWindows(input, frame[source], frame[init_value], window,
                                              select, reducer, frame.context()));
}

}  // namespace tensorops
