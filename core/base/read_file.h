// Reads small files whole.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tensorops {

// Also reads pipes. An error names the path.
absl::StatusOr<std::string> ReadFile(const std::string& path);

}  // namespace tensorops
