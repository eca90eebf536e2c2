// Reads small files whole.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tensorops::client {

// Also reads pipes. An error names the path.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// A token file's first read-write token or, if all are read-only, its first.
absl::StatusOr<std::string> ReadToken(const std::string& path);

}  // namespace tensorops::client
