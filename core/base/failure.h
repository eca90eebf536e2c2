// What a failed absl::Status says besides its code and its message. No code reads a message's text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tensorops {

// The numbers of both enums are those of service.proto, which explains each value.
enum class Cause : uint8_t {
  kUnspecified,
  kInvalidRequest,
  kIndexOutOfRange,
  kNoSuchTensor,
  kNameTaken,
  kVersionConflict,
  kLimit,
  kMemory,
  kTooManyCalls,
  kDiskFull,
  kStorageFailure,
  kDamagedData,
  kRequestIdReused,
  kRequestIdExpired,
  kRequestIdTooNew,
  kRequestIdsFull,
  kAccess,
  kTimeout,
  kCancelled,
  kConnection,
  kStopping,
  kIdleStream,
  kOvertaken,
  kOutputsLost,
  kIncompleteTensor,
  kShardList,
  kVersionsOnShards,
  kForked,
  kInternal,
  kNoSuchSnapshot,
};

// Our clients turn kNotExamined into kNotApplied or kUnknown before a caller sees it.
enum class WriteOutcome : uint8_t { kUnspecified, kNotApplied, kApplied, kUnknown, kNotExamined };

struct Failure {
  Cause cause = Cause::kUnspecified;
  WriteOutcome outcome = WriteOutcome::kUnspecified;
  // Set if a request id's birth time was refused: one that the server accepts.
  std::optional<absl::Time> server_time;
  // For kRequestIdReused: the newest version that the id's own request reported.
  uint64_t applied_version = 0;
  // Set by our clients if the outcome is unknown. Sending the write again with it is safe.
  std::string request_id;
};

// Where no cause has been given, it is the one that the status code implies.
Failure FailureOf(const absl::Status& status);
inline Cause CauseOf(const absl::Status& status) { return FailureOf(status).cause; }
inline WriteOutcome OutcomeOf(const absl::Status& status) { return FailureOf(status).outcome; }

// These leave an OK status as it is.
absl::Status WithFailure(absl::Status status, const Failure& failure);
absl::Status WithCause(Cause cause, absl::Status status);
absl::Status WithOutcome(WriteOutcome outcome, absl::Status status);
// The same, unless it has an outcome already.
absl::Status WithDefaultOutcome(WriteOutcome outcome, absl::Status status);

// The same failure under another code and message.
absl::Status Reworded(const absl::Status& status, absl::StatusCode code, absl::string_view message);

}  // namespace tensorops
