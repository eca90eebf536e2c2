// Reads one element for each index, as torch.gather does.

#include "core/ops/frame.h"
#include "core/ops/indexed.h"
#include "core/base/status.h"

namespace tensorops {

Signature DenseGather::signature() const {
  return {"dense_gather",
          {{"input", input}, {"index", index}, {"fill_value", fill_value, Use::kOptional}}};
}

absl::Status DenseGather::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(const Addressing& addressing,
                   AlongDim(frame[input], frame[index], dim, index_rule));
  return frame.Return(CheckAndGather(frame[input], addressing, frame[fill_value], frame.context()));
}

}  // namespace tensorops
