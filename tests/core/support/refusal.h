// Tries an operation whose operands are named after their types, such as "f32[2,3]".
#pragma once

#include "absl/status/status.h"
#include "core/ops/operations.h"

namespace tensorops::testing {

// How the operation ends on operands of zeros. It is INTERNAL if CheckProgram and RunProgram
// differ.
absl::Status CheckAndRunOnZeros(const Operation& operation);

}  // namespace tensorops::testing
