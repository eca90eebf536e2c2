// StableHLO's dynamic_update_slice.
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status DynamicUpdateSlice::Apply(Frame& frame) const {
  const Tensor& table = frame[operand];
  const Tensor& source = frame[update];
  RETURN_IF_ERROR(CheckDtype("update", source, table.dtype(), 2));
  RETURN_IF_ERROR(CheckOnePerDim({"update's shape", source.shape()}, table.rank(), 3));
  RETURN_IF_ERROR(CheckIndexVector("start_indices", frame[start_indices], table.rank(), 4));
  RETURN_IF_ERROR(CheckFitInside({"update's shape", source.shape()}, table.shape(), 6));
  RETURN_IF_ERROR(CheckIndexRule(index_rule, {OutOfBounds::kError, OutOfBounds::kClamp}));
  const Addressing addressing = AtStart(frame[start_indices], source.shape(), index_rule);
  ASSIGN_OR_RETURN(const Layout window, LocateWindow(addressing, table.layout(), frame.context()));
  return frame.destination().View(window).Assign(source, frame.context());
}

}  // namespace tensorops
