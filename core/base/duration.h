// Times as the programs' flags spell them.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace tensorops {

// A time with a unit, such as "250ms" or "1h30m", from `least` to `most`.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text, absl::Duration least,
                                             absl::Duration most);

}  // namespace tensorops
