#include "proto/wire/errors.h"

#include "absl/strings/ascii.h"
#include "core/base/status.h"

namespace tensorops::wire {
namespace {

static_assert(std::to_underlying(Cause::kNoSuchSnapshot) == v1::Cause_MAX);
static_assert(std::to_underlying(WriteOutcome::kNotExamined) == v1::Outcome_MAX);

// gRPC allows 8 KiB of metadata, and its percent-encoding can triple a message.
constexpr size_t kMaxMessageBytes = 2000;

v1::Reason ReasonOf(const absl::Status& status) {
  const bool passes = IsRetryLater(status) || absl::IsUnavailable(status);
  return passes && CauseOf(status) != Cause::kRequestIdExpired ? v1::REASON_RETRY_LATER
                                                               : v1::REASON_NEVER;
}

// Keeps both ends, since the cause comes after the name that made the message long.
std::string Shorten(absl::string_view text) {
  if (text.size() <= kMaxMessageBytes) return std::string(text);
  return absl::StrCat(text.substr(0, CharacterStart(text, kMaxMessageBytes / 2)), "...",
                      text.substr(CharacterStart(text, text.size() - kMaxMessageBytes / 2)));
}

std::string ShortName(const std::string& name) {
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

}  // namespace

v1::Error ToError(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(Shorten(status.message()));
  error.set_reason(ReasonOf(status));
  const Failure failure = FailureOf(status);
  error.set_cause(static_cast<v1::Cause>(failure.cause));
  error.set_outcome(static_cast<v1::Outcome>(failure.outcome));
  error.set_server_time(failure.server_time.transform(absl::ToUnixMicros).value_or(0));
  error.set_applied_version(failure.applied_version);
  return error;
}

absl::Status FromError(const v1::Error& error) {
  const auto code =
      error.code() == 0 ? absl::StatusCode::kUnknown : static_cast<absl::StatusCode>(error.code());
  Failure failure{.applied_version = error.applied_version()};
  // A newer server may know more causes and outcomes than this client does.
  if (v1::Cause_IsValid(error.cause())) failure.cause = static_cast<Cause>(error.cause());
  if (v1::Outcome_IsValid(error.outcome()))
    failure.outcome = static_cast<WriteOutcome>(error.outcome());
  if (error.server_time() != 0) failure.server_time = absl::FromUnixMicros(error.server_time());
  const absl::Status status = WithFailure({code, error.message()}, failure);
  return error.reason() == v1::REASON_RETRY_LATER ? RetryLater(status) : status;
}

std::string CauseName(Cause cause) {
  return ShortName(v1::Cause_Name(static_cast<v1::Cause>(cause)));
}

std::string OutcomeName(WriteOutcome outcome) {
  return ShortName(v1::Outcome_Name(static_cast<v1::Outcome>(outcome)));
}

}  // namespace tensorops::wire
