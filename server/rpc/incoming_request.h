// One request, from its first message until it runs.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/wire/messages.h"
#include "proto/wire/tensors.h"
#include "server/backend/backend.h"
#include "server/base/hash.h"
#include "server/rpc/decoded_request.h"
#include "server/rpc/service.h"

namespace tensorops::server {

class IncomingRequest {
 public:
  // Checks the request, sets memory aside, and takes in the values of its first message.
  static absl::StatusOr<IncomingRequest> Start(wire::ReceivedRequest& first,
                                               const DecodedRequest& decoded,
                                               const Service& service, bool may_write,
                                               Caller caller);

  int64_t missing_bytes() const { return missing_bytes_; }

  // Whether a failure from now on may leave the write applied, unless the backend says otherwise.
  bool has_reached_backend() const { return has_run_ || admission_.stream != nullptr; }
  absl::Status Append(const wire::Pieces& payload);

  // INVALID_ARGUMENT unless the payload has come, and no more.
  absl::Status CheckComplete() const { return wire::CheckPayloadLength(missing_bytes_); }

  absl::StatusOr<Reply> Run(Backend& backend) &&;

 private:
  IncomingRequest(Request request, Admission admission, const Caller& caller)
      : request_(std::move(request)), admission_(std::move(admission)), caller_(caller) {}

  absl::Status Count(const wire::Pieces& payload);

  Request request_;
  Admission admission_;
  Caller caller_;
  int64_t missing_bytes_ = 0;
  bool has_run_ = false;
  std::optional<wire::InputAssembler> inputs_;  // Unset for a repeat.
  std::optional<Hasher> fingerprint_;           // Set for a write with an id.
};

}  // namespace tensorops::server
