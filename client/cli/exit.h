// How a command ends: signals, error messages and exit codes.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"

namespace tensorops::cli {

inline constexpr int kUsageError = 2;

// Runs `command`, which may set `failed_check`. Prints what went wrong, and returns the exit code.
int RunToExit(const std::function<absl::Status()>& command, const std::string& failed_check,
              bool json);

// Fails after SIGINT, SIGTERM, SIGHUP or SIGPIPE, so that the command cleans up on its way out. The
// same signal again ends the process at once.
absl::Status CheckSignals();

}  // namespace tensorops::cli
