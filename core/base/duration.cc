#include "core/base/duration.h"

#include "core/base/status.h"

namespace tensorops {

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text, absl::Duration least,
                                             absl::Duration most) {
  absl::Duration time;
  if (!absl::ParseDuration(text, &time)) {
    return InvalidArgument(Quoted(text), " must be a time with a unit, such as 250ms, 1.5s or 10m");
  }
  if (time < least)
    return InvalidArgument(Quoted(text), " must be at least ", absl::FormatDuration(least));
  if (time > most)
    return InvalidArgument(Quoted(text), " must be at most ", absl::FormatDuration(most));
  return time;
}

}  // namespace tensorops
