// MLIR's memref.subview.
#include "core/ops/frame.h"
#include "core/ops/view_box.h"
#include "core/base/status.h"

namespace tensorops {

Signature Subview::signature() const {
  Signature signature{"subview", {{"operand", operand}}};
  AddOperands(signature, box);
  return signature;
}

absl::Status Subview::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(Value view, ViewOf(frame[operand], box, frame));
  return frame.Return(std::move(view));
}

}  // namespace tensorops
