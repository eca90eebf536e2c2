#include "proto/transport/grpc_codec.h"

#include <grpc/slice.h>

#include <cstring>

#include "core/base/status.h"
#include "proto/wire/errors.h"

namespace tensorops::wire {
namespace {

using google::protobuf::io::CodedOutputStream;

// Copying this much costs less than a slice of its own.
constexpr size_t kMostCopiedBytes = 2048;

grpc::Slice Share(const Chunk& chunk) {
  return {const_cast<std::byte*>(chunk.bytes.data()), chunk.bytes.size(),
          [](void* owner) { delete static_cast<BufferPtr*>(owner); }, new BufferPtr(chunk.owner)};
}

}  // namespace

grpc::ByteBuffer Encode(const google::protobuf::Message& message, absl::Span<const Chunk> payload) {
  const auto payload_size = static_cast<size_t>(TotalSize(payload));
  const bool copied = payload_size <= kMostCopiedBytes;

  size_t head_size = message.ByteSizeLong();
  if (payload_size > 0) head_size += 1 + CodedOutputStream::VarintSize64(payload_size);
  grpc_slice head = grpc_slice_malloc(head_size + (copied ? payload_size : 0));
  uint8_t* out = message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(head));
  if (payload_size > 0) {
    *out++ = kPayloadTag;
    out = CodedOutputStream::WriteVarint64ToArray(payload_size, out);
  }

  absl::InlinedVector<grpc::Slice, 4> slices(1);
  for (const Chunk& chunk : payload) {
    if (chunk.bytes.empty()) continue;
    if (copied) {
      std::memcpy(out, chunk.bytes.data(), chunk.bytes.size());
      out += chunk.bytes.size();
    } else {
      slices.push_back(Share(chunk));
    }
  }
  slices[0] = grpc::Slice(head, grpc::Slice::STEAL_REF);
  return {slices.data(), slices.size()};
}

absl::StatusOr<Pieces> ReceivedBytes::Take(grpc::ByteBuffer& message) {
  if (!message.Dump(&slices_).ok()) return InvalidArgument("the call has no readable message");
  message.Clear();
  Pieces pieces;
  pieces.reserve(slices_.size());
  for (const grpc::Slice& slice : slices_) {
    pieces.emplace_back(reinterpret_cast<const std::byte*>(slice.begin()), slice.size());
  }
  return pieces;
}

absl::Status Decode(const grpc::ByteBuffer& buffer, google::protobuf::Message& message) {
  grpc::Slice slice;
  if (buffer.DumpToSingleSlice(&slice).ok() &&
      message.ParseFromArray(slice.begin(), static_cast<int>(slice.size()))) {
    return absl::OkStatus();
  }
  return Malformed(message);
}

grpc::Status ToGrpcStatus(
    const absl::Status& status,
    absl::FunctionRef<void(const char* key, const std::string& value)> add_trailer) {
  if (status.ok()) return grpc::Status::OK;
  v1::Error error = ToError(status);
  const grpc::Status result(static_cast<grpc::StatusCode>(status.code()), error.message());
  error.clear_message();
  add_trailer(kReasonKey, v1::Reason_Name(error.reason()));
  add_trailer(kErrorKey, error.SerializeAsString());
  return result;
}

absl::Status FromGrpcStatus(const grpc::Status& status,
                            const std::optional<std::string>& error_trailer) {
  if (status.ok()) return absl::OkStatus();
  if (v1::Error error; error_trailer && error.ParseFromString(*error_trailer)) {
    error.set_message(status.error_message());
    return FromError(error);
  }
  const grpc::StatusCode code = status.error_code();
  const bool broken = code == grpc::INTERNAL || code == grpc::UNKNOWN || code == grpc::CANCELLED;
  return {broken ? absl::StatusCode::kUnavailable : static_cast<absl::StatusCode>(code),
          status.error_message()};
}

}  // namespace tensorops::wire
