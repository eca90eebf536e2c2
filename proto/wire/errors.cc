#include "proto/wire/errors.h"

#include "core/base/status.h"

namespace tensorops::wire {
namespace {

// gRPC allows 8 KiB of metadata, and its percent-encoding can triple a message.
constexpr size_t kMaxMessageBytes = 2000;

v1::Reason ReasonOf(const absl::Status& status) {
  return IsRetryLater(status) || absl::IsUnavailable(status) ? v1::REASON_RETRY_LATER
                                                             : v1::REASON_NEVER;
}

// Keeps both ends, since the cause comes after the name that made the message long.
std::string Shorten(absl::string_view text) {
  if (text.size() <= kMaxMessageBytes) return std::string(text);
  return absl::StrCat(text.substr(0, CharacterStart(text, kMaxMessageBytes / 2)), "...",
                      text.substr(CharacterStart(text, text.size() - kMaxMessageBytes / 2)));
}

}  // namespace

v1::Error ToError(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(Shorten(status.message()));
  error.set_reason(ReasonOf(status));
  return error;
}

absl::Status FromError(const v1::Error& error) {
  const auto code =
      error.code() == 0 ? absl::StatusCode::kUnknown : static_cast<absl::StatusCode>(error.code());
  absl::Status status(code, error.message());
  return error.reason() == v1::REASON_RETRY_LATER ? RetryLater(status) : status;
}

const std::string& ReasonName(const absl::Status& status) {
  return v1::Reason_Name(ReasonOf(status));
}

}  // namespace tensorops::wire
