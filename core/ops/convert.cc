// Changes the dtype.
#include "core/engines/copy/copy.h"
#include "core/ops/frame.h"

namespace tensorops {

Signature Convert::signature() const { return {"convert", {{"operand", operand}}}; }

absl::Status Convert::Apply(Frame& frame) const {
  if (frame[operand].dtype() == dtype) return frame.Return(frame[operand]);
  return frame.Return(CloneAs(dtype, frame[operand], frame.context()));
}

}  // namespace tensorops
