// Shorthand for the tests that spell out one case.
#pragma once

#include <string>
#include <vector>

#include "core/program/program.h"
#include "gtest/gtest.h"
#include "tests/core/support/tensors.h"

namespace tensorops::testing {

// The first output of a program that must succeed.
inline Tensor RunSteps(std::vector<Step> steps, std::vector<NamedTensor> values,
                       const Context& context = {}) {
  const absl::StatusOr<Outcome> outcome =
      RunProgram({.steps = std::move(steps)}, std::move(values), {.context = context});
  EXPECT_TRUE(outcome.ok()) << outcome.status();
  return outcome.ok() && !outcome->outputs.empty() ? outcome->outputs[0].tensor
                                                   : MakeTensor(Dtype::kBool, {0});
}

inline Tensor RunStep(Operation operation, std::vector<NamedTensor> values = {},
                      const Context& context = {}) {
  return RunSteps({{std::move(operation)}}, std::move(values), context);
}

// Formats a tensor as "i32[2] {3, 4}".
inline std::string Text(const Tensor& tensor) { return ToString(ToArray(tensor)); }

}  // namespace tensorops::testing
