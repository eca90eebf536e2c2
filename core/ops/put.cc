// Combines `updates` into the slices that take would read.
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

Signature Put::signature() const {
  return {"put", {{"operand", operand, Use::kUpdate}, {"indices", indices}, {"updates", updates}}};
}

absl::Status Put::Apply(Frame& frame) const {
  const Layout table = AtLeastVector(frame[operand].layout());
  ASSIGN_OR_RETURN(const Addressing addressing, AlongAxis(table, frame[indices], axis, index_rule));
  return CheckAndScatter(frame.destination().View(table), "updates", frame[updates], addressing,
                         update_rule, frame.context());
}

}  // namespace tensorops
