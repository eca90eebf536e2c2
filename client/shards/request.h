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

  // An upload's `load` can give its values only in order, so the shards take theirs in turn.
  bool loads_in_order = false;
};

enum class StepKind : uint8_t {
  kLocal,   // Uses no stored tensor, and runs in this process.
  kView,    // Narrows a stored tensor, and moves nothing unless it is an output.
  kUnused,  // Is only checked.
  kRead,
  kUpdate,
  kCreate,
};

using StepKinds = absl::InlinedVector<StepKind, 4>;

// One for each step. It refuses, with the reason, all but several independent reads or one write.
absl::StatusOr<StepKinds> StepKindsOf(const ShardedRequest& request);

absl::Status RefuseVersions();

Names AllStoredNames(const Program& program);

// Begins a failure with "step 2 (take)", as the core does, in place of any step that it names.
absl::Status WithStepContext(const Program& program, size_t step, const absl::Status& status);

}  // namespace tensorops::shards
