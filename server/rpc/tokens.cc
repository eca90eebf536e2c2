#include "server/rpc/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"
#include "proto/protocol.h"

namespace tensorops::server {
namespace {

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr absl::string_view kReadOnly = "read-only";
constexpr absl::string_view kReadWrite = "read-write";

bool IsRole(absl::string_view word) {
  return absl::EqualsIgnoreCase(word, kReadOnly) || absl::EqualsIgnoreCase(word, kReadWrite);
}

bool IsPrintable(absl::string_view token) {
  return std::ranges::all_of(token, [](char c) { return absl::ascii_isgraph(c); });
}

}  // namespace

absl::StatusOr<Tokens> Tokens::Parse(absl::string_view text) {
  Tokens tokens;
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
    if (!IsPrintable(token) || token.size() > kMaxTokenBytes) {
      return InvalidArgument("the token on line ", number, " must be at most ", kMaxTokenBytes,
                             " printable ASCII characters");
    }
    if (std::ranges::count(tokens.entries_, Pad(token), &Entry::token) > 0) {
      return InvalidArgument("the token on line ", number, " is also on an earlier line");
    }
    const bool read_only = absl::EqualsIgnoreCase(words[0], kReadOnly);
    tokens.entries_.push_back({Pad(token), read_only ? Role::kReadOnly : Role::kReadWrite});
  }
  if (tokens.entries_.empty()) return InvalidArgument("it has no tokens");
  return tokens;
}

Tokens::Padded Tokens::Pad(absl::string_view token) {
  Padded padded{};
  std::ranges::copy(token, padded.begin());
  return padded;
}

absl::StatusOr<Role> Tokens::RoleOf(absl::string_view authorization) const {
  if (entries_.empty()) return Role::kReadWrite;
  if (!absl::StartsWithIgnoreCase(authorization, wire::kBearerPrefix)) {
    return absl::UnauthenticatedError(
        "this server needs a token, in the header \"authorization: Bearer TOKEN\"");
  }
  const absl::string_view token = absl::StripAsciiWhitespace(
      authorization.substr(absl::string_view(wire::kBearerPrefix).size()));
  const Entry* found = nullptr;
  if (token.size() <= kMaxTokenBytes && IsPrintable(token)) {
    const Padded padded = Pad(token);
    for (const Entry& entry : entries_) {
      // Volatile, so that the compiler cannot stop at the first difference.
      volatile unsigned difference = 0;
      for (size_t i = 0; i < kMaxTokenBytes; ++i) {
        difference = difference | (padded[i] ^ entry.token[i]);
      }
      if (difference == 0) found = &entry;
    }
  }
  if (found == nullptr) return absl::UnauthenticatedError("the token is not one of this server's");
  return found->role;
}

}  // namespace tensorops::server
