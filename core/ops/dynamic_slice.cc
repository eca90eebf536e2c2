// StableHLO's dynamic_slice.
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status DynamicSlice::Apply(Frame& frame) const {
  const Tensor& table = frame[operand];
  RETURN_IF_ERROR(CheckIndexVector("start_indices", frame[start_indices], table.rank(), 2));
  RETURN_IF_ERROR(CheckOnePerDim({"slice_sizes", slice_sizes}, table.rank(), 2));
  RETURN_IF_ERROR(CheckFitInside({"slice_sizes", slice_sizes}, table.shape(), 4));
  const Addressing addressing = AtStart(frame[start_indices], slice_sizes, index_rule);
  // Under kError and kClamp the window is always inside the operand, so it can be a view. The other
  // rules need a gather.
  if (index_rule.out_of_bounds != OutOfBounds::kError &&
      index_rule.out_of_bounds != OutOfBounds::kClamp) {
    return frame.Return(CheckAndGather(table, addressing, frame[fill_value], frame));
  }
  RETURN_IF_ERROR(CheckScalar("fill_value", frame[fill_value], table.dtype()));
  ASSIGN_OR_RETURN(const Layout window, LocateWindow(addressing, table.layout(), frame.context()));
  Value view(table.View(window));
  view.offset_is_known = false;
  return frame.Return(std::move(view));
}

}  // namespace tensorops
