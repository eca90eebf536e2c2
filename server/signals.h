// The signals that stop the server, and those that must not.
#pragma once
#include "absl/functional/function_ref.h"

namespace tensorops::server {

// Call it before any thread starts. Until AwaitStopSignal is called, SIGTERM and SIGINT end the
// process at once, with the exit code 0: a data folder is safe at any point of its recovery.
void HandleSignals();

// Calls `announce`, and then waits for SIGTERM or SIGINT. After it, SIGINT ends the process at
// once.
void AwaitStopSignal(absl::FunctionRef<void()> announce);

}  // namespace tensorops::server
