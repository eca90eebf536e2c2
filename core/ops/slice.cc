// StableHLO's slice, as a view.
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Slice::Apply(Frame& frame) const {
  Layout view = frame[operand].layout();
  RETURN_IF_ERROR(CheckOnePerDim({"start_indices", start_indices}, view.rank(), 2));
  RETURN_IF_ERROR(CheckOnePerDim({"limit_indices", limit_indices}, view.rank(), 2));
  ASSIGN_OR_RETURN(const Dims steps, OnePerDimOr(1, {"strides", strides}, view.rank(), 2));
  RETURN_IF_ERROR(CheckAtLeast({"start_indices", start_indices}, 0, 3));
  RETURN_IF_ERROR(CheckFitInside({"limit_indices", limit_indices}, view.shape, 3));
  RETURN_IF_ERROR(CheckAtLeast({"strides", steps}, 1, 4));
  for (int d = 0; d < view.rank(); ++d) {
    REQUIRE(start_indices[d] <= limit_indices[d], "start_indices[", d, "] is ", start_indices[d],
            ", but limit_indices[", d, "] is ", limit_indices[d], Cite(3));
    view.Narrow(d, start_indices[d], CeilDiv(limit_indices[d] - start_indices[d], steps[d]),
                steps[d]);
  }
  return frame.Return(frame[operand].View(view));
}

}  // namespace tensorops
