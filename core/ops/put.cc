// Combines `updates` into the slices that take would read.

#include "core/base/status.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status Put::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(const Addressing& addressing,
                   AlongAxis(frame[operand].layout(), frame[indices], axis, index_rule));
  return CheckAndScatter(frame.destination(), "updates", frame[updates], addressing, update_rule,
                         frame.context());
}

}  // namespace tensorops
