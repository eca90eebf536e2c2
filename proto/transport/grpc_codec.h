// Messages and statuses as gRPC carries them. Zero-copy lives here: bulk bytes go out as slices
// that hold their tensor's buffer, and come in as pieces of gRPC's own slices.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <optional>
#include <string>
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

// Adds what a gRPC status cannot hold to the call's trailing metadata, and gives the rest.
grpc::Status ToGrpcStatus(
    const absl::Status& status,
    absl::FunctionRef<void(const char* key, const std::string& value)> add_trailer);
// `error_trailer` is the value under kErrorKey. Without one, the failure is gRPC's or a proxy's,
// and any code that they give to a broken stream becomes UNAVAILABLE.
absl::Status FromGrpcStatus(const grpc::Status& status,
                            const std::optional<std::string>& error_trailer);

}  // namespace tensorops::wire
