// The token file, which a server checks callers against and a client may take its token from.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tensorops {

inline constexpr size_t kMaxTokenBytes = 512;

// Whether it is short enough, and all printable ASCII.
bool IsToken(absl::string_view text);

struct TokenLine {
  std::string token;
  bool read_only = false;
};

// Each line is "read-write TOKEN", "read-only TOKEN", a read-write TOKEN alone, a comment or blank.
// There must be a token. Errors give line numbers, and never a line's text.
absl::StatusOr<std::vector<TokenLine>> ParseTokenFile(absl::string_view text);

// A token file's first read-write token or, if all are read-only, its first.
absl::StatusOr<std::string> ReadToken(const std::string& path);

// A client's token: the one given, or else that of `file`, $TENSOROPS_TOKEN_FILE or
// $TENSOROPS_TOKEN. It may be empty.
absl::StatusOr<std::string> ChooseToken(const std::optional<std::string>& given, std::string file);

}  // namespace tensorops
