// Reads one element for each index, as torch.gather does.

#include "core/base/status.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status DenseGather::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(const Addressing& addressing,
                   AlongDim(frame[input], frame[index], dim, index_rule));
  return frame.Return(CheckAndGather(frame[input], addressing, frame[fill_value], frame));
}

}  // namespace tensorops
