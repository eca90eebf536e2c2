#include "client/cli/terminal.h"

#include <algorithm>
#include <array>
#include <format>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tensorops::cli {

std::string FormatBytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return std::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string FormatTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  return absl::StrJoin(rows, "\n", [&](std::string* out, const std::vector<std::string>& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      out->append(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(out);
  });
}

std::string Printable(absl::string_view text) {
  std::string out;
  for (const char c : text) {
    out += absl::ascii_iscntrl(c) ? std::format("\\x{:02x}", c) : std::string(1, c);
  }
  return out;
}

// Not std::println, which throws on a write error: RunToExit finds those by ferror.
void PrintLine(absl::string_view text) { absl::PrintF("%s\n", text); }

}  // namespace tensorops::cli
