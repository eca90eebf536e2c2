// Tensors as text, for people and as JSON.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "core/program/program.h"
#include "core/tensor/tensor.h"

namespace tensorops::cli {

// Formats a row-major tensor as nested, aligned rows. Of a large tensor, only the edges are shown.
std::string FormatArray(const Tensor& tensor);

// Formats every value of a row-major tensor, as nested JSON lists. A complex value is a pair;
// "NaN", "Infinity" and "-Infinity" are strings.
std::string FormatJsonArray(const Tensor& tensor);

// Formats the JSON members "name", "dtype" and "shape", with no braces around them.
std::string FormatJsonMembers(absl::string_view name, const TensorType& type);

// Formats attributes as one JSON object.
std::string FormatJsonAttributes(const Attributes& attributes);

}  // namespace tensorops::cli
