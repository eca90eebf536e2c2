#include "server/rpc/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "proto/wire/protocol.h"

namespace tensorops::server {

absl::StatusOr<Tokens> Tokens::Parse(absl::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<TokenLine> lines, ParseTokenFile(text));
  Tokens tokens;
  for (const auto& [token, read_only] : lines) {
    tokens.entries_.push_back({Pad(token), read_only ? Role::kReadOnly : Role::kReadWrite});
  }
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
  if (IsToken(token)) {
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
