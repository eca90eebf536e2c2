// Keeps the slices where a mask is non-zero.
#include "core/engines/compact/compact.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status FilterByMask::Apply(Frame& frame) const {
  const Tensor& source = frame[operand];
  const Tensor& flags = frame[mask];
  REQUIRE(flags.dtype() == Dtype::kBool || flags.dtype() == Dtype::kU8, "mask is ",
          NameOf(flags.dtype()), ", but must be bool or u8");
  // A mask of rank 0 covers no dimension, so it may also come after the last.
  const int places = source.rank() + (axis >= 0 && flags.rank() == 0 ? 1 : 0);
  ASSIGN_OR_RETURN(const int first, ResolveAxis("axis", axis, places));
  const DimSpan covered = DimSpan(source.shape()).subspan(first, flags.rank());
  REQUIRE(covered == DimSpan(flags.shape()), "mask has shape ", ToString(flags.shape()),
          ", but the operand's dimensions from axis ", first, " on are ",
          ToString(DimSpan(source.shape()).subspan(first)));
  if (!frame.context().dry_run)
    return frame.Return(FilterBy(source, flags, first, frame.context()));
  TensorType type = source.type();
  const auto place =
      type.shape.erase(type.shape.begin() + first, type.shape.begin() + first + flags.rank());
  type.shape.insert(place, -1);
  return frame.Return(Value(type));
}

}  // namespace tensorops
