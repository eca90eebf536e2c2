#include "core/base/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tensorops {

size_t CharacterStart(absl::string_view text, size_t at) {
  while (at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kMostShown = 256;
  const absl::string_view shown = text.substr(0, CharacterStart(text, kMostShown));
  return absl::StrCat("\"", absl::Utf8SafeCEscape(shown),
                      shown.size() < text.size() ? "...\"" : "\"");
}

std::string QuoteJson(absl::string_view text, size_t most_bytes) {
  std::string quoted = "\"";
  for (size_t at = 0; at < text.size(); ++at) {
    if (quoted.size() >= most_bytes && CharacterStart(text, at) == at) return quoted + "...\"";
    const char c = text[at];
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppend(&quoted, "\\u", absl::Hex(c, absl::kZeroPad4));
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

}  // namespace tensorops
