// Each operation's message to the core's struct of the same name.
#pragma once

#include "absl/status/status.h"
#include "core/ops/operations.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::wire {

// Refuses unknown fields and enum values. Every other check is the core's.
absl::Status DecodeOperation(const v1::Step& step, Operation& operation);

}  // namespace tensorops::wire
