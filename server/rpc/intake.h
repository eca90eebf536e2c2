// One request, from its first message until it runs.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/messages.h"
#include "proto/tensors.h"
#include "server/backend.h"
#include "server/base/hash.h"
#include "server/rpc/service.h"

namespace tensorops::server {

// PERMISSION_DENIED, for a read-only token's write.
absl::Status RefuseWrite(const Name& name);

// What a request's first message says, besides its values.
struct Head {
  Request request;  // All but its inputs and its fingerprint.
  wire::InputTypes inputs;
  absl::Duration timeout;
};

absl::StatusOr<Head> DecodeHead(const v1::ExecuteRequest& message, const Limits& limits);

// All but the fingerprint, for an ExecuteRequest or a DeleteTensorRequest.
template <typename Message>
Guards DecodeGuards(const Message& message) {
  Guards guards{.request_id = message.request_id()};
  for (const auto& entry : message.if_versions()) {
    guards.if_versions.emplace_back(entry.first, entry.second);
  }
  return guards;
}

// A hasher that has seen the message, in a form that does not depend on how it was encoded.
Hasher StartFingerprint(const google::protobuf::Message& message);

class Intake {
 public:
  // Checks the request, sets memory aside, and takes in the values of its first message.
  static absl::StatusOr<Intake> Start(wire::ReceivedRequest& first, const Head& head,
                                      const Service& service, bool may_write, Caller caller);

  int64_t missing_bytes() const { return missing_bytes_; }

  absl::Status Append(const wire::Pieces& payload);

  // INVALID_ARGUMENT if bytes are missing.
  absl::Status CheckComplete() const;

  absl::StatusOr<Reply> Run(Backend& backend) &&;

 private:
  Intake(Request request, Admission admission, const Caller& caller)
      : request_(std::move(request)), admission_(std::move(admission)), caller_(caller) {}

  absl::Status Count(const wire::Pieces& payload);

  Request request_;
  Admission admission_;
  Caller caller_;
  int64_t missing_bytes_ = 0;
  std::optional<wire::InputAssembler> inputs_;  // Unset for a repeat.
  std::optional<Hasher> fingerprint_;           // Set for a write with an id.
};

}  // namespace tensorops::server
