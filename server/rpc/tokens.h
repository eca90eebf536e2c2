// Bearer tokens, and what each one allows.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/token_file.h"

namespace tensorops::server {

enum class Role : uint8_t { kReadOnly, kReadWrite };

class Tokens {
 public:
  // With no tokens, everyone may read and write.
  Tokens() = default;

  // From a token file.
  static absl::StatusOr<Tokens> Parse(absl::string_view text);

  // From the value of the authorization header, in a time that says nothing of any token.
  absl::StatusOr<Role> RoleOf(absl::string_view authorization) const;

 private:
  // A token has no zero byte, so padding with zeros keeps it distinct.
  using Padded = std::array<unsigned char, kMaxTokenBytes>;

  struct Entry {
    Padded token;
    Role role;
  };

  static Padded Pad(absl::string_view token);

  std::vector<Entry> entries_;
};

}  // namespace tensorops::server
