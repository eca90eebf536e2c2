// Gives the same elements another shape: as a view, if strides can express it.
#include <algorithm>

#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Reshape::Apply(Frame& frame) const {
  const Tensor& source = frame[operand];
  const int64_t count = source.element_count();
  TensorType type{source.dtype(), shape};
  const auto open = std::ranges::find(type.shape, -1);
  if (open != type.shape.end()) *open = 1;
  RETURN_IF_ERROR(ByteSize(type).status());
  if (open != type.shape.end()) {
    REQUIRE(ElementCount(type.shape) > 0, "shape is ", ToString(shape),
            ", but with a size of 0 the -1 could be anything");
    *open = count / ElementCount(type.shape);
  }
  REQUIRE(ElementCount(type.shape) == count, "shape is ", ToString(shape), ", but the operand has ",
          count, " elements", Cite(2));
  if (const std::optional<Layout> view = source.layout().Reshaped(type.shape))
    return frame.Return(source.View(*view));
  RETURN_IF_ERROR(frame.NotifyBeforeRead(Addressing::OfWindow(source.shape())));
  ASSIGN_OR_RETURN(const Tensor packed, Clone(source, frame.context()));
  return frame.Return(packed.View(Layout::RowMajor(type.shape)));
}

}  // namespace tensorops
