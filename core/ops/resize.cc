// Cuts the first dimension, or extends it with zeros.
#include "core/ops/checks.h"
#include "core/ops/resized.h"

namespace tensorops {

absl::Status Resize::Apply(Frame& frame) const {
  REQUIRE(frame[operand].rank() > 0, "the operand is a scalar, which has no rows");
  // Taking a missing size for 0 would drop every row.
  REQUIRE(size, "size is not given");
  REQUIRE(*size >= 0, "size is ", *size, ", but must not be negative");
  return ResizeDestination(frame, *size, {});
}

}  // namespace tensorops
