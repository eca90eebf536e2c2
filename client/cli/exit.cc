#include "client/cli/exit.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <exception>

#include "absl/strings/str_format.h"
#include "client/cli/terminal.h"
#include "core/base/text.h"

namespace tensorops::cli {
namespace {

constexpr int kCheckFailed = 9;

std::atomic<int> caught = 0;

void CatchSignals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught = number; };
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction old{};
    sigaction(number, nullptr, &old);
    // nohup and shells ask for a signal to be ignored.
    if (old.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

int ExitCode(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
      return kUsageError;
    case kNotFound:
      return 3;
    case kAlreadyExists:
    case kFailedPrecondition:
      return 4;
    case kOutOfRange:
      return 5;
    case kResourceExhausted:
      return 6;
    case kUnauthenticated:
    case kPermissionDenied:
      return 7;
    case kUnavailable:
    case kDeadlineExceeded:
      return 8;
    default:
      return 1;
  }
}

void PrintError(absl::string_view code, absl::string_view message, bool json) {
  if (json) {
    absl::FPrintF(stderr, "{\"error\": {\"code\": \"%s\", \"message\": %s}}\n", code,
                  QuoteJson(message));
  } else {
    absl::FPrintF(stderr, "tensorops: %s: %s\n", code, Printable(message));
  }
}

}  // namespace

int RunToExit(const std::function<absl::Status()>& command, const std::string& failed_check,
              bool json) {
  CatchSignals();
  absl::Status status;
  try {
    status = command();
  } catch (const std::exception& error) {
    status = absl::UnknownError(error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(absl::UnknownError("cannot write to standard output"));
  }
  if (!status.ok() && caught != SIGPIPE) {
    PrintError(absl::StatusCodeToString(status.code()), status.message(), json);
  }
  if (!failed_check.empty()) {
    PrintError("CHECK_FAILED", failed_check, json);
    return kCheckFailed;
  }
  if (status.ok()) return 0;
  return caught != 0 ? 128 + caught : ExitCode(status.code());
}

absl::Status CheckSignals() {
  return caught == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

}  // namespace tensorops::cli
