// Tensors and lists as people type them.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor/tensor.h"

namespace tensorops::cli {

// Whether `text` is meant as a literal, rather than as a file's name.
bool LooksLikeLiteral(absl::string_view text);

// "7", "true", "[[1, 2.5], [nan, -inf]]", or "3,7" or "3 7" for a list. A prefix, as in "u8:[1,
// 2]", sets the dtype; or else `dtype` does; or else it is bool, i64 or f64.
absl::StatusOr<Tensor> ParseLiteral(absl::string_view text, std::optional<Dtype> dtype);

}  // namespace tensorops::cli
