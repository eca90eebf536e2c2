// MLIR's memref.subview.
#include "core/base/status.h"
#include "core/ops/frame.h"
#include "core/ops/view_box.h"

namespace tensorops {

absl::Status Subview::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(Value view, ViewOf(frame[operand], box, frame));
  return frame.Return(std::move(view));
}

}  // namespace tensorops
