// Parses messages and leaves their bulk bytes where the transport put them.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/wire/payload.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

// The byte that starts the `data` field, in a request and in a response.
inline constexpr uint8_t kPayloadTag = 15 << 3 | 2;

// A stream parses each of its messages into the same one of these. Most differ from the one before
// only in their `data`, and then the rest is not parsed again.
template <typename Message>
struct Received {
  Message message;       // Without its `data`.
  Pieces payload;        // Its `data`.
  std::string encoded;   // What `message` was parsed from. Clear it, if you change that.
  bool changed = false;  // The latest parse changed `message`.
};

struct ReceivedRequest : Received<v1::ExecuteRequest> {
  std::vector<Pieces> input_data;  // Each input's `data`, which `message` is without too.
  bool starts_request = false;     // It has a field besides `data`.
};

using ReceivedResponse = Received<v1::ExecuteResponse>;

// Is told the most memory that parsing will take, before it begins. An error stops it.
using ReserveMemory = absl::FunctionRef<absl::Status(int64_t bytes)>;
inline absl::Status ReserveNothing(int64_t /*bytes*/) { return absl::OkStatus(); }

// INVALID_ARGUMENT if the bytes are not such a message. A request that holds more than
// kMaxProgramBytes besides values is RESOURCE_EXHAUSTED.
absl::Status ParseRequest(const Pieces& bytes, ReceivedRequest& request,
                          ReserveMemory reserve = ReserveNothing);
absl::Status ParseResponse(const Pieces& bytes, ReceivedResponse& response);

// INVALID_ARGUMENT, for bytes that are not a message of this type.
absl::Status Malformed(const google::protobuf::Message& message);

// INVALID_ARGUMENT if this message itself has a field that this version does not know.
absl::Status RefuseUnknownFields(const google::protobuf::Message& message);

}  // namespace tensorops::wire
