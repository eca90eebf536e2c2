// Sizes, tables and lines for a terminal.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tensorops::cli {

// Formats a size as "1.5 MiB".
std::string FormatBytes(double bytes);

// Formats rows of cells, with the columns padded to line up.
std::string FormatTable(const std::vector<std::vector<std::string>>& rows);

// Returns the text with control characters escaped, so that a name cannot send commands to a
// terminal.
std::string Printable(absl::string_view text);

// Writes the text and a newline to standard output.
void PrintLine(absl::string_view text);

}  // namespace tensorops::cli
