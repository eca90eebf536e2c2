#include "core/base/token_file.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/read_file.h"
#include "core/base/status.h"

namespace tensorops {
namespace {

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr absl::string_view kReadOnly = "read-only";
constexpr absl::string_view kReadWrite = "read-write";

bool IsRole(absl::string_view word) {
  return absl::EqualsIgnoreCase(word, kReadOnly) || absl::EqualsIgnoreCase(word, kReadWrite);
}

}  // namespace

bool IsToken(absl::string_view text) {
  return text.size() <= kMaxTokenBytes &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isgraph(c); });
}

absl::StatusOr<std::vector<TokenLine>> ParseTokenFile(absl::string_view text) {
  std::vector<TokenLine> tokens;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(text, kByteOrderMark), '\n')) {
    ++number;
    std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find(words, '#', [](absl::string_view word) { return word[0]; }),
                words.end());
    if (words.empty()) continue;
    if (words.size() == 1) words.insert(words.begin(), kReadWrite);
    if (IsRole(words[1])) std::swap(words[0], words[1]);
    const absl::string_view token = words[1];
    if (words.size() != 2 || !IsRole(words[0]) || IsRole(token)) {
      return InvalidArgument("line ", number, " must be \"", kReadWrite, " TOKEN\" or \"",
                             kReadOnly, " TOKEN\"");
    }
    if (!IsToken(token)) {
      return InvalidArgument("the token on line ", number, " must be at most ", kMaxTokenBytes,
                             " printable ASCII characters");
    }
    if (std::ranges::count(tokens, std::string(token), &TokenLine::token) > 0) {
      return InvalidArgument("the token on line ", number, " is also on an earlier line");
    }
    tokens.push_back({std::string(token), absl::EqualsIgnoreCase(words[0], kReadOnly)});
  }
  if (tokens.empty()) return InvalidArgument("it has no tokens");
  return tokens;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const absl::StatusOr<std::vector<TokenLine>> lines = ParseTokenFile(text);
  if (!lines.ok()) return WithContext(path, lines.status());
  return std::ranges::min_element(*lines, {}, &TokenLine::read_only)->token;
}

absl::StatusOr<std::string> ChooseToken(const std::optional<std::string>& given, std::string file) {
  const auto variable = [](const char* name) {
    return std::string(absl::NullSafeStringView(std::getenv(name)));
  };
  if (file.empty()) file = variable("TENSOROPS_TOKEN_FILE");
  if (!given && !file.empty()) return ReadToken(file);
  std::string token = given.value_or(variable("TENSOROPS_TOKEN"));
  absl::StripAsciiWhitespace(&token);
  return token;
}

}  // namespace tensorops
