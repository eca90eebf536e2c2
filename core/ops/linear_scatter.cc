// Combines `updates` into the elements at row-major positions.
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status LinearScatter::Apply(Frame& frame) const {
  return CheckAndScatter(frame.destination(), "updates", frame[updates],
                         AtPositions("indices", frame[indices], index_rule), update_rule,
                         frame.context());
}

}  // namespace tensorops
