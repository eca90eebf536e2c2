// What a request asks for, apart from its values.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/wire/tensors.h"
#include "server/backend/backend.h"
#include "server/base/hash.h"
#include "server/rpc/service.h"

namespace tensorops::server {

// PERMISSION_DENIED, for a read-only token's write.
absl::Status RefuseWrite(const Name& name);

struct DecodedRequest {
  Request request;  // All but its inputs and its fingerprint.
  wire::InputTypes inputs;
  absl::Duration timeout;
};

absl::StatusOr<DecodedRequest> DecodeRequest(const v1::ExecuteRequest& message,
                                             const Limits& limits);

// A hasher that has seen the message, in a form that does not depend on how it was encoded.
Hasher StartFingerprint(const google::protobuf::Message& message);

}  // namespace tensorops::server
