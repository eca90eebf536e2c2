// Replaces a box at a fixed position.
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status UpdateSlice::Apply(Frame& frame) const {
  const Tensor& source = frame[update];
  Layout window = frame[operand].layout();
  RETURN_IF_ERROR(CheckDtype("update", source, frame[operand].dtype()));
  RETURN_IF_ERROR(CheckOnePerDim({"update's shape", source.shape()}, window.rank(), 0));
  RETURN_IF_ERROR(CheckOnePerDim({"start_indices", start_indices}, window.rank(), 0));
  RETURN_IF_ERROR(CheckFitInside({"update's shape", source.shape()}, window.shape, 0));
  for (int d = 0; d < window.rank(); ++d) {
    const int64_t most = window.shape[d] - source.shape()[d];
    REQUIRE(start_indices[d] >= 0 && start_indices[d] <= most, "start_indices[", d, "] is ",
            start_indices[d], ", but must be from 0 to ", most,
            " for the update to lie inside the operand");
    window.Narrow(d, start_indices[d], source.shape()[d]);
  }
  return frame.destination().View(window).Assign(source, frame.context());
}

}  // namespace tensorops
