// Makes a tensor of zeros, of one value, or of seeded random values.
#include "core/engines/copy/copy.h"
#include "core/engines/copy/random_fill.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Fill::Apply(Frame& frame) const {
  const Tensor& scalar = frame[value];
  const Context& context = frame.context();
  REQUIRE(dtype || scalar, "neither dtype nor value is given, but one is needed");
  REQUIRE(!scalar || !(uniform || normal),
          "a distribution goes in place of value, but both are given");
  REQUIRE(!uniform || !normal, "uniform and normal are both given, but only one may be");
  const TensorType type{dtype.value_or(scalar.dtype()), shape};
  RETURN_IF_ERROR(CheckScalar("value", scalar, type.dtype));
  ASSIGN_OR_RETURN(const Tensor result, Tensor::Allocate(type, *context.allocator));
  Value filled{Tensor(result)};
  if (uniform) {
    RETURN_IF_ERROR(FillRandom(result, *uniform, {seed, first_position}, context));
  } else if (normal) {
    RETURN_IF_ERROR(FillRandom(result, *normal, {seed, first_position}, context));
  } else {
    filled.is_zero = !scalar || (!context.dry_run && IsAllZero(scalar.span<const std::byte>()));
    if (!filled.is_zero || !result.buffer()->began_as_zeros()) {
      RETURN_IF_ERROR(FillWith(result, scalar, context));
    }
  }
  return frame.Return(std::move(filled));
}

}  // namespace tensorops
