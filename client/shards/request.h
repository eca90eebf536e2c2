// A request on sharded tensors, and what becomes of each of its steps.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/input.h"
#include "core/program/program.h"
#include "core/program/stored.h"

namespace tensorops::shards {

struct ShardedRequest {
  Program program;
  std::vector<client::Input> inputs;
  RequestOptions options;  // A write that has no request_id is given one.
  Context context;         // For whatever is computed in this process.

  // Set if an upload's `load` can give its values only in order. The shards then get their rows one
  // after another.
  bool loads_in_order = false;
};

enum class StepKind : uint8_t {
  kLocal,   // Uses no stored tensor, and runs in this process.
  kView,    // Narrows a stored tensor, and moves nothing unless it is an output.
  kUnused,  // Nothing uses its result, so it is only checked.
  kRead,
  kUpdate,
  kCreate,
};

using StepKinds = absl::InlinedVector<StepKind, 4>;

// Returns the kind of each step. A request must be several independent reads, or one write; any
// other is refused with the reason.
absl::StatusOr<StepKinds> StepKindsOf(const ShardedRequest& request);

// Returns the error for a request that has if_versions, which shards cannot check together.
absl::Status RefuseVersions();

Names AllStoredNames(const Program& program);

// Prefixes an error's message with "step 2 (take): ", as the core does. This replaces any such
// prefix that it already has.
absl::Status WithStepContext(const Program& program, size_t step, const absl::Status& status);

}  // namespace tensorops::shards
