// Requests to the core's programs, and plans to their message.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/program/program.h"
#include "core/program/stored.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

// Takes `steps`, `outputs`, `overwrite` and `attributes`. An unknown field or enum value, in the
// request or at any depth in a step, is INVALID_ARGUMENT.
absl::StatusOr<Program> DecodeProgram(const v1::ExecuteRequest& request);

void EncodeProgram(const Program& program, v1::ExecuteRequest& request);

absl::Duration DecodeDuration(const google::protobuf::Duration& message);
void EncodeDuration(absl::Duration duration, google::protobuf::Duration& message);

// For an ExecuteRequest or a DeleteTensorRequest.
template <typename Message>
RequestOptions DecodeOptions(const Message& message) {
  RequestOptions options{.request_id = message.request_id(),
                         .resent_after = DecodeDuration(message.resent_after())};
  for (const auto& entry : message.if_versions()) {
    options.if_versions.emplace_back(entry.first, entry.second);
  }
  if constexpr (requires { message.ephemeral(); }) options.ephemeral = message.ephemeral();
  return options;
}

template <typename Message>
void EncodeOptions(const RequestOptions& options, Message& message) {
  if (!options.request_id.empty()) message.set_request_id(options.request_id);
  if (options.resent_after > absl::ZeroDuration()) {
    EncodeDuration(options.resent_after, *message.mutable_resent_after());
  }
  for (const auto& [name, version] : options.if_versions) {
    (*message.mutable_if_versions())[name] = version;
  }
  if constexpr (requires { message.ephemeral(); }) message.set_ephemeral(options.ephemeral);
}

// Infinite if the request has no timeout.
absl::StatusOr<absl::Duration> DecodeTimeout(const v1::ExecuteRequest& request);

// The name of the step's field, such as "take"; empty if it has no operation.
absl::string_view OperationName(const v1::Step& step);

v1::InferResponse EncodePlan(const Plan& plan, int64_t input_bytes);

}  // namespace tensorops::wire
