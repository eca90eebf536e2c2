// A user's computation to and from its message.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/rules.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::wire {

absl::StatusOr<Computation> DecodeComputation(const v1::Computation& message);
void EncodeComputation(const Computation& computation, v1::Computation& message);

}  // namespace tensorops::wire
