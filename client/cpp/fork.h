// Notices a fork, which gRPC cannot survive.
#pragma once

#include "absl/status/status.h"

namespace tensorops::client {

// Call it before each use of gRPC that may be the first.
void WatchForForks();

// Whether this is a child that was forked after that.
bool ForkedAfterUse();

// FAILED_PRECONDITION in a child that was forked after its parent used gRPC, where a call would
// hang.
absl::Status CheckNotForked();

// Counts another library's use of this process's gRPC as our own. Call it just before a fork.
void NoticeOtherGrpcUsers();

}  // namespace tensorops::client
