// Messages and statuses as gRPC carries them. Zero-copy lives here: bulk bytes go out as slices
// that hold their tensor's buffer, and come in as pieces of gRPC's own slices.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "proto/wire/messages.h"
#include "proto/wire/payload.h"

namespace tensorops::wire {

// Any message. With a `payload`, an ExecuteRequest or ExecuteResponse whose `data` that becomes.
grpc::ByteBuffer Encode(const google::protobuf::Message& message,
                        absl::Span<const Chunk> payload = {});

// Holds a received message's bytes where gRPC put them, for ParseRequest or ParseResponse.
class ReceivedBytes {
 public:
  // Empties `message`. The pieces last until Release, or the next Take.
  absl::StatusOr<Pieces> Take(grpc::ByteBuffer& message);
  void Release() { slices_.clear(); }

 private:
  std::vector<grpc::Slice> slices_;
};

// Any other message.
absl::Status Decode(const grpc::ByteBuffer& buffer, google::protobuf::Message& message);

// The reason travels beside the status, as ReasonName under kReasonKey in the trailing metadata.
grpc::Status ToGrpcStatus(const absl::Status& status);
absl::Status FromGrpcStatus(const grpc::Status& status, absl::string_view reason_name);

}  // namespace tensorops::wire
