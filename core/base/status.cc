#include "core/base/status.h"

#include "absl/strings/cord.h"

namespace tensorops {
namespace {

constexpr absl::string_view kRetryLater = "tensorops/retry-later";

}  // namespace

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  return Reworded(status, status.code(), absl::StrCat(context, ": ", status.message()));
}

absl::Status RetryLater(absl::Status status) {
  status.SetPayload(kRetryLater, absl::Cord());
  return status;
}

bool IsRetryLater(const absl::Status& status) { return status.GetPayload(kRetryLater).has_value(); }

}  // namespace tensorops
