// Failures as the protocol carries them.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "core/base/failure.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

// The reason is REASON_RETRY_LATER for UNAVAILABLE and for a status marked RetryLater. A very long
// message is cut short, to fit in gRPC's metadata.
v1::Error ToError(const absl::Status& status);

// Never OK.
absl::Status FromError(const v1::Error& error);

// As Python and the command line show them: "version_conflict", "not_applied".
std::string CauseName(Cause cause);
std::string OutcomeName(WriteOutcome outcome);

}  // namespace tensorops::wire
