#include "core/tensor/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tensorops {
namespace {

std::string Abridged(absl::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  return absl::StrCat(text.substr(0, CharacterStart(text, most_bytes)), "...");
}

}  // namespace

size_t CharacterStart(absl::string_view text, size_t at) {
  while (at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kMostShown = 256;
  return absl::StrCat("\"", absl::Utf8SafeCEscape(Abridged(text, kMostShown)), "\"");
}

std::string QuoteJson(absl::string_view text, size_t most_bytes) {
  std::string quoted = "\"";
  for (const char c : Abridged(text, most_bytes)) {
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
