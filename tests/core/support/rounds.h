// Draws a test's cases from seeds that follow from its name.
//
// TENSOROPS_SEED and TENSOROPS_ROUNDS in the environment run other and more cases.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/support/case_builder.h"

namespace tensorops::testing {

inline int64_t Setting(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::stoll(text);
}

// Calls `check` for each round of `count` cases, until it fails.
inline void CheckRounds(int64_t count, const std::function<Case(uint64_t)>& make,
                        const std::function<void(const std::vector<Case>&)>& check) {
  const int64_t first = Setting("TENSOROPS_SEED", 0);
  for (int64_t round = first; round < first + Setting("TENSOROPS_ROUNDS", 1); ++round) {
    const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
    uint64_t seed = round;
    for (const char letter : std::string(test->name())) seed = seed * 131 + letter;
    std::vector<Case> cases;
    for (Draw draw(seed); std::ssize(cases) < count;) cases.push_back(make(draw.Bits()));
    ASSERT_NO_FATAL_FAILURE(check(cases)) << "TENSOROPS_SEED=" << round;
  }
}

}  // namespace tensorops::testing
