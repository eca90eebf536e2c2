#include "client/cli/exit.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <exception>

#include "absl/strings/str_format.h"
#include "client/cli/terminal.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "proto/wire/errors.h"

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

// The command's own failures have no outcome, and come before any write.
Failure DetailsOf(const absl::Status& status) {
  Failure failure = FailureOf(status);
  if (failure.outcome != WriteOutcome::kUnspecified) return failure;
  failure.outcome = WriteOutcome::kNotApplied;
  // These two are implied by the codes that a bad path gets.
  if (failure.cause == Cause::kVersionConflict || failure.cause == Cause::kAccess) {
    failure.cause = Cause::kInvalidRequest;
  }
  return failure;
}

// `more_members` begins with a comma.
void PrintError(absl::string_view code, absl::string_view message, bool json,
                absl::string_view more_members = "") {
  if (json) {
    absl::FPrintF(stderr, "{\"error\": {\"code\": \"%s\", \"message\": %s%s}}\n", code,
                  QuoteJson(message), more_members);
  } else {
    absl::FPrintF(stderr, "tensorops: %s: %s\n", code, Printable(message));
  }
}

void PrintFailure(const absl::Status& status, bool json) {
  const Failure failure = DetailsOf(status);
  const std::string cause = wire::CauseName(failure.cause);
  const std::string outcome = wire::OutcomeName(failure.outcome);
  std::string details = json
                            ? absl::StrFormat(R"(, "cause": "%s", "outcome": "%s")", cause, outcome)
                            : absl::StrFormat("cause: %s; outcome: %s", cause, outcome);
  if (!failure.request_id.empty() && json) {
    absl::StrAppend(&details, R"(, "request_id": )", QuoteJson(failure.request_id));
  } else if (!failure.request_id.empty() && failure.cause != Cause::kRequestIdExpired) {
    absl::StrAppend(&details, "; to apply it once, repeat the command with --request-id ",
                    Printable(failure.request_id));
  }
  PrintError(absl::StatusCodeToString(status.code()), status.message(), json, details);
  if (!json) absl::FPrintF(stderr, "tensorops: %s\n", details);
}

}  // namespace

int RunToExit(const std::function<absl::Status()>& command, const std::string& failed_check,
              bool json) {
  CatchSignals();
  absl::Status status;
  try {
    status = command();
  } catch (const std::exception& error) {
    status = WithOutcome(WriteOutcome::kUnknown, absl::UnknownError(error.what()));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(
        WithOutcome(WriteOutcome::kApplied, absl::UnknownError("cannot write to standard output")));
  }
  if (!status.ok() && caught != SIGPIPE) PrintFailure(status, json);
  if (!failed_check.empty()) {
    PrintError("CHECK_FAILED", failed_check, json);
    return kCheckFailed;
  }
  if (status.ok()) return 0;
  return caught != 0 ? 128 + caught : ExitCode(status.code());
}

absl::Status StoppedAfter(size_t done, size_t count, const absl::Status& status) {
  if (status.ok() || count == 1) return status;
  Failure failure = FailureOf(status);
  failure.request_id.clear();
  if (done == 0) return WithFailure(status, failure);
  failure.outcome = WriteOutcome::kUnknown;
  return WithContext(absl::StrCat("after ", done, " of ", count, " tensors"),
                     WithFailure(status, failure));
}

absl::Status BeforeResend(const std::string& request_id, const absl::Status& status) {
  Failure failure = FailureOf(status);
  const bool got_no_answer = failure.outcome != WriteOutcome::kUnspecified &&
                             !absl::IsInvalidArgument(status) && !absl::IsNotFound(status);
  if (request_id.empty() || !got_no_answer) return status;
  failure.outcome = WriteOutcome::kUnknown;
  failure.request_id = request_id;
  return WithFailure(status, failure);
}

absl::Status CheckSignals() {
  return caught == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

}  // namespace tensorops::cli
