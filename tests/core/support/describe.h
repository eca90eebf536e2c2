// A case as text, for the message of a failed test.
#pragma once

#include <string>

#include "tests/core/support/case_builder.h"

namespace tensorops::testing {

// Enums appear as their numbers.
std::string Describe(const Case& test_case);

}  // namespace tensorops::testing
