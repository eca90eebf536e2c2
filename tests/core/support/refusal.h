// Tries an operation whose operands are named after their types, such as "f32[2,3]".
#pragma once

#include "absl/status/status.h"
#include "core/ops/operations.h"

namespace tensorops::testing {

// Checks and runs the operation on operands of zeros, and returns the status. It is INTERNAL if
// CheckProgram and RunProgram disagree.
absl::Status CheckAndRunOnZeros(const Operation& operation);

}  // namespace tensorops::testing
