// Tensors, sizes and tables as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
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

// "1.5 MiB".
std::string FormatBytes(double bytes);

// Columns, padded to line up.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows);

// With control characters escaped, so that a name cannot steer a terminal.
std::string Printable(absl::string_view text);

// Writes the text and a newline to standard output.
void PrintLine(absl::string_view text);

}  // namespace tensorops::cli
