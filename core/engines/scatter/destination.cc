#include "core/engines/scatter/destination.h"

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops {

absl::Status Destination::NotifyBeforeWrite(const Addressing& addressing,
                                            const Context& context) const {
  if (!before_write) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Footprint footprint, FootprintOf(tensor, addressing, context));
  return before_write(footprint);
}

absl::Status Destination::Assign(const Tensor& source, const Context& context) const {
  if (tensor.element_count() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(NotifyBeforeWrite(Addressing::OfWindow(tensor.shape()), context));
  return CopyInto(tensor, source, shared ? context.Uninterrupted() : context);
}

}  // namespace tensorops
