// An operand on the command line: a literal or a file.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/input.h"

namespace tensorops::cli {

// Parses `text` as a literal, or opens it as a file. `dtype` is the default dtype of a literal.
absl::StatusOr<client::Input> ReadOperand(const std::string& text, std::optional<Dtype> dtype);

}  // namespace tensorops::cli
