// Takes the slices at `indices` along one axis, as numpy.take does.

#include "core/base/status.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status Take::Apply(Frame& frame) const {
  const Tensor& table = frame[operand];
  ASSIGN_OR_RETURN(const Addressing& addressing,
                   AlongAxis(table.layout(), frame[indices], axis, index_rule));
  return frame.Return(CheckAndGather(table, addressing, frame[fill_value], frame));
}

}  // namespace tensorops
