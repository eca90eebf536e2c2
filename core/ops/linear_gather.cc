// Takes the elements at row-major positions.
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status LinearGather::Apply(Frame& frame) const {
  return frame.Return(CheckAndGather(frame[operand],
                                     AtPositions("indices", frame[indices], index_rule),
                                     frame[fill_value], frame));
}

}  // namespace tensorops
