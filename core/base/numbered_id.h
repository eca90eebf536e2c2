// The request ids that our clients make. A server remembers them in bounded memory at any rate of
// writes, since each one says which earlier answers its writer has seen.
//
//   tensorops/WRITER/BIRTH/NUMBER/FIRST_UNANSWERED[/SUFFIX]
//
// A suffix makes another id that is remembered and forgotten together with this one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace tensorops {

struct NumberedId {
  // Unset for any other text, which is an id that a caller chose. `writer` points into `text`.
  static std::optional<NumberedId> Parse(absl::string_view text);
  std::string ToString() const;

  absl::string_view writer;  // Random, and without a "/".
  int64_t birth_micros = 0;  // Unix time on the server's clock.
  uint64_t number = 0;       // Counts the writer's writes.
  // The writer will never send a write with a lower number than this again.
  uint64_t first_unanswered = 0;
};

}  // namespace tensorops
