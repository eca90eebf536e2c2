// Tensors and lists as people type them.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor/tensor.h"

namespace tensorops::cli {

// Whether `text` is meant as a literal, rather than as a file's name.
bool LooksLikeLiteral(absl::string_view text);

// Parses "7", "true" or "[[1, 2.5], [nan, -inf]]", or a bare list such as "3,7" or "3 7". The dtype
// comes from a prefix, as in "u8:[1,2]"; or else from `dtype`; or else it is bool, i64 or f64, as
// the values suggest. A float dtype rounds; a value that would change in any other way is refused.
absl::StatusOr<Tensor> ParseLiteral(absl::string_view text, std::optional<Dtype> dtype);

}  // namespace tensorops::cli
