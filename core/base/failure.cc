#include "core/base/failure.h"

#include <cstring>
#include <utility>

#include "absl/strings/cord.h"

namespace tensorops {
namespace {

constexpr absl::string_view kFailureKey = "tensorops/failure";

// The payload is these bytes, and then the request id. It never leaves the process.
struct PackedFailure {
  int64_t cause;
  int64_t outcome;
  int64_t server_micros;  // 0 if there is none.
  uint64_t applied_version;
};

Cause ImpliedCause(absl::StatusCode code) {
  using enum absl::StatusCode;
  // clang-format off
  switch (code) {
    case kOk: return Cause::kUnspecified;
    case kInvalidArgument: case kUnimplemented: return Cause::kInvalidRequest;
    case kOutOfRange: return Cause::kIndexOutOfRange;
    case kNotFound: return Cause::kNoSuchTensor;
    case kAlreadyExists: return Cause::kNameTaken;
    case kFailedPrecondition: return Cause::kVersionConflict;
    case kResourceExhausted: return Cause::kLimit;
    case kUnauthenticated: case kPermissionDenied: return Cause::kAccess;
    case kDeadlineExceeded: return Cause::kTimeout;
    case kCancelled: return Cause::kCancelled;
    case kUnavailable: return Cause::kConnection;
    case kAborted: return Cause::kOvertaken;
    case kDataLoss: return Cause::kDamagedData;
    default: return Cause::kInternal;
  }
  // clang-format on
}

}  // namespace

Failure FailureOf(const absl::Status& status) {
  Failure failure;
  if (const auto payload = status.GetPayload(kFailureKey)) {
    const std::string bytes(*payload);
    PackedFailure packed{};
    std::memcpy(&packed, bytes.data(), sizeof(packed));
    failure = {.cause = static_cast<Cause>(packed.cause),
               .outcome = static_cast<WriteOutcome>(packed.outcome),
               .applied_version = packed.applied_version,
               .request_id = bytes.substr(sizeof(packed))};
    if (packed.server_micros != 0) failure.server_time = absl::FromUnixMicros(packed.server_micros);
  }
  if (failure.cause == Cause::kUnspecified) failure.cause = ImpliedCause(status.code());
  return failure;
}

absl::Status WithFailure(absl::Status status, const Failure& failure) {
  if (status.ok()) return status;
  const PackedFailure packed{std::to_underlying(failure.cause), std::to_underlying(failure.outcome),
                             failure.server_time.transform(absl::ToUnixMicros).value_or(0),
                             failure.applied_version};
  const std::string bytes(reinterpret_cast<const char*>(&packed), sizeof(packed));
  status.SetPayload(kFailureKey, absl::Cord(absl::string_view(bytes + failure.request_id)));
  return status;
}

absl::Status WithCause(Cause cause, absl::Status status) {
  Failure failure = FailureOf(status);
  failure.cause = cause;
  return WithFailure(std::move(status), failure);
}

absl::Status WithOutcome(WriteOutcome outcome, absl::Status status) {
  Failure failure = FailureOf(status);
  failure.outcome = outcome;
  return WithFailure(std::move(status), failure);
}

absl::Status WithDefaultOutcome(WriteOutcome outcome, absl::Status status) {
  if (OutcomeOf(status) != WriteOutcome::kUnspecified) return status;
  return WithOutcome(outcome, std::move(status));
}

absl::Status Reworded(const absl::Status& status, absl::StatusCode code,
                      absl::string_view message) {
  absl::Status result(code, message);
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { result.SetPayload(type, payload); });
  // The new code must not change a cause that the old one implied.
  return code == status.code() ? result : WithCause(CauseOf(status), std::move(result));
}

}  // namespace tensorops
