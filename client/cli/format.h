// Tensors as text, for people and as JSON.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "core/tensor/tensor.h"

namespace tensorops::cli {

// Nested, aligned rows. Here and below, the tensor must be row-major. Of a large tensor, only the
// edges are shown.
std::string FormatArray(const Tensor& tensor);

// Every value, as nested JSON lists. A complex value is a pair; "NaN", "Infinity" and "-Infinity"
// are strings.
std::string FormatJsonArray(const Tensor& tensor);

// The members "name", "dtype" and "shape", with no braces around them.
std::string FormatJsonMembers(absl::string_view name, const TensorType& type);

}  // namespace tensorops::cli
