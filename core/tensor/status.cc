#include "core/tensor/status.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"

namespace tensorops {
namespace {

constexpr absl::string_view kRetryLater = "tensorops/retry-later";

}  // namespace

std::string Quoted(absl::string_view text) {
  constexpr size_t kMostShown = 256;
  size_t shown = std::min(text.size(), kMostShown);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xc0) == 0x80)
    --shown;  // Mid-character.
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text.substr(0, shown)),
                      shown < text.size() ? "...\"" : "\"");
}

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  absl::Status result(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { result.SetPayload(type, payload); });
  return result;
}

absl::Status RetryLater(absl::Status status) {
  status.SetPayload(kRetryLater, absl::Cord());
  return status;
}

bool IsRetryLater(const absl::Status& status) { return status.GetPayload(kRetryLater).has_value(); }

}  // namespace tensorops
