// StableHLO's transpose, as a view.
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Transpose::Apply(Frame& frame) const {
  const Layout& layout = frame[operand].layout();
  const ListAttribute order{"permutation", permutation};
  RETURN_IF_ERROR(CheckOnePerDim(order, layout.rank(), 2));
  RETURN_IF_ERROR(CheckAreDims(order, "the operand", layout.rank(), 2));
  RETURN_IF_ERROR(CheckUnique(order, {}, 2));
  Layout view{.offset = layout.offset};
  for (const int64_t d : permutation) {
    view.shape.push_back(layout.shape[d]);
    view.strides.push_back(layout.strides[d]);
  }
  return frame.Return(frame[operand].View(view));
}

}  // namespace tensorops
