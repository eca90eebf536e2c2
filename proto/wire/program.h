// Requests to the core's programs, and plans to their message.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/program/program.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

// Takes `steps`, `outputs` and `overwrite`. An unknown field or enum value, in the request or at
// any depth in a step, is INVALID_ARGUMENT.
absl::StatusOr<Program> DecodeProgram(const v1::ExecuteRequest& request);

// Infinite if the request has no timeout.
absl::StatusOr<absl::Duration> DecodeTimeout(const v1::ExecuteRequest& request);

absl::Duration DecodeDuration(const google::protobuf::Duration& message);
void EncodeDuration(absl::Duration duration, google::protobuf::Duration& message);

// The name of the step's field, such as "take"; empty if it has no operation.
absl::string_view OperationName(const v1::Step& step);

v1::InferResponse EncodePlan(const Plan& plan, int64_t input_bytes);

}  // namespace tensorops::wire
