// Failures as the protocol carries them.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

// The reason is REASON_RETRY_LATER for UNAVAILABLE and for a status marked RetryLater. A very long
// message is cut short, to fit in gRPC's metadata.
v1::Error ToError(const absl::Status& status);

// Never OK.
absl::Status FromError(const v1::Error& error);

// "REASON_NEVER" or "REASON_RETRY_LATER".
const std::string& ReasonName(const absl::Status& status);

}  // namespace tensorops::wire
