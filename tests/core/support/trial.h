// One run of a case through the core, checked against the reference and against RunProgram's
// contract.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "tests/core/support/case_builder.h"

namespace tensorops::testing {

struct Expectation {
  std::optional<reference::Trace> trace;  // Unset if the program must fail with OUT_OF_RANGE.
  // The values that earlier trials gave. Even where the reference allows for rounding, later trials
  // must match these exactly.
  reference::Values seen;
};

// `seed` chooses the layouts, the tuning, the options, and whether memory runs out or the run is
// interrupted on the way.
absl::Status RunTrial(const Case& test_case, Expectation& expectation, ThreadPool& threads,
                      uint64_t seed);

}  // namespace tensorops::testing
