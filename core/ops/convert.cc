// Changes the dtype.
#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Convert::Apply(Frame& frame) const {
  REQUIRE(dtype, "dtype is not set");
  if (frame[operand].dtype() == dtype) return frame.Return(frame[operand]);
  return frame.Return(CloneAs(*dtype, frame[operand], frame.context()));
}

}  // namespace tensorops
