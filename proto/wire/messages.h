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

// The latest message of a stream. A stream reuses one of these for all its messages: most differ
// from the one before only in their `data` field, and then the rest is not parsed again.
template <typename Message>
struct Received {
  Message message;  // Everything but the `data` field.
  Pieces payload;   // The `data` field, still in the transport's buffers.
  // The bytes that `message` was parsed from. Whoever changes `message` must clear this, or the
  // next parse may be skipped.
  std::string encoded;
  bool changed = false;  // The latest parse changed `message`.
};

struct ReceivedRequest : Received<v1::ExecuteRequest> {
  std::vector<Pieces> input_data;  // Each input's `data`, which is also left out of `message`.
  bool starts_request = false;     // The message has a field besides `data`.
};

using ReceivedResponse = Received<v1::ExecuteResponse>;

// Called before parsing begins, with the most memory that it will take. An error stops the parse.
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
