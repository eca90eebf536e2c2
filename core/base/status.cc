#include "core/base/status.h"

#include "absl/strings/cord.h"

namespace tensorops {
namespace {

constexpr absl::string_view kRetryLater = "tensorops/retry-later";
constexpr absl::string_view kMessageWithoutStep = "tensorops/message-without-step";

}  // namespace

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  return Reworded(status, status.code(), absl::StrCat(context, ": ", status.message()));
}

absl::Status WithStepPrefix(size_t step, absl::string_view operation, const absl::Status& status) {
  const absl::Cord message =
      status.GetPayload(kMessageWithoutStep).value_or(absl::Cord(status.message()));
  absl::Status result =
      Reworded(status, status.code(),
               absl::StrCat("step ", step, " (", operation, "): ", std::string(message)));
  result.SetPayload(kMessageWithoutStep, message);
  return result;
}

absl::Status RetryLater(absl::Status status) {
  status.SetPayload(kRetryLater, absl::Cord());
  return status;
}

bool IsRetryLater(const absl::Status& status) { return status.GetPayload(kRetryLater).has_value(); }

}  // namespace tensorops
