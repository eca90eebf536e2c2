// Lists a tensor's non-zeros, as a COO array.
#include "core/base/status.h"
#include "core/engines/compact/compact.h"
#include "core/engines/copy/copy.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status DenseToSparse::Apply(Frame& frame) const {
  const Tensor& source = frame[operand];
  ASSIGN_OR_RETURN(const Tensor mask, CloneAs(Dtype::kBool, source, frame.context()));
  if (frame.context().dry_run) {
    RETURN_IF_ERROR(frame.Return(Value(TensorType{Dtype::kI64, {-1, source.rank()}})));
    return frame.Return(Value(TensorType{source.dtype(), {-1}}));
  }
  RETURN_IF_ERROR(frame.Return(NonZeroCoordinates(mask, frame.context())));
  return frame.Return(FilterBy(source, mask, 0, frame.context()));
}

}  // namespace tensorops
