// Parses messages and leaves their bulk bytes where the transport put them.
#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/payload.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

struct ReceivedRequest {
  v1::ExecuteRequest message;         // With neither its own `data` nor its inputs'.
  Pieces payload;                     // Its own `data`.
  std::vector<Pieces> input_data;     // Each input's `data`.
  bool starts_request = false;        // It has a field besides `data`.
  std::shared_ptr<const void> owner;  // Keeps the pieces alive.
};

struct ReceivedResponse {
  v1::ExecuteResponse message;  // Without its `data`.
  Pieces payload;
  std::shared_ptr<const void> owner;
};

// Is told the most memory that parsing will take, before it begins. An error stops it.
using ReserveMemory = absl::FunctionRef<absl::Status(int64_t bytes)>;
inline absl::Status ReserveNothing(int64_t /*bytes*/) { return absl::OkStatus(); }

// INVALID_ARGUMENT if the bytes are not such a message. A request that holds more than
// kMaxProgramBytes besides values is RESOURCE_EXHAUSTED. The caller sets `owner`.
absl::StatusOr<ReceivedRequest> ParseRequest(const Pieces& bytes,
                                             ReserveMemory reserve = ReserveNothing);
absl::StatusOr<ReceivedResponse> ParseResponse(const Pieces& bytes);

// INVALID_ARGUMENT if this message itself has a field that this version does not know.
absl::Status RefuseUnknownFields(const google::protobuf::Message& message);

}  // namespace tensorops::wire
