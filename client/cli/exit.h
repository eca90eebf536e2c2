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

// The failure of a command that writes `count` tensors one by one, and has written `done` of them.
// With several, no one request id can repeat the command.
absl::Status StoppedAfter(size_t done, size_t count, const absl::Status& status);

// The failure of a call that prepares a write. If the user gave a request id, the write may have
// been sent before, and this call says nothing about that.
absl::Status BeforeResend(const std::string& request_id, const absl::Status& status);

// Fails after SIGINT, SIGTERM, SIGHUP or SIGPIPE, so that the command cleans up on its way out. The
// same signal again ends the process at once.
absl::Status CheckSignals();

}  // namespace tensorops::cli
