// Names are values, so a copy shares its operand's memory until either is written or stored.
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Copy::Apply(Frame& frame) const { return frame.Return(frame[operand]); }

}  // namespace tensorops
