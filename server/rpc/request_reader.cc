#include "server/rpc/request_reader.h"

#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

// Bounds on the memory that parsing may take: without a reservation, and between two requests.
constexpr int64_t kUncountedBytes = 1 << 20;
constexpr int64_t kMostKeptBytes = 64 << 10;

}  // namespace

absl::Status RequestReader::Read(grpc::ByteBuffer& message) {
  const auto reserve = [&](int64_t bytes) {
    large_ = bytes > kMostKeptBytes;
    if (bytes <= kUncountedBytes) return absl::OkStatus();
    absl::StatusOr<Reservation> memory = call_.service().backend.Reserve(bytes, call_.caller());
    if (!memory.ok()) return WithContext("parsing the request", memory.status());
    memory_ = *std::move(memory);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const wire::Pieces pieces, bytes_.Take(message));
  absl::Status status = wire::ParseRequest(pieces, received_, reserve);
  if (received_.changed) decoded_.reset();
  return status;
}

absl::StatusOr<const DecodedRequest*> RequestReader::Decode() {
  if (!decoded_) {
    absl::StatusOr<DecodedRequest> decoded =
        DecodeRequest(received_.message, call_.service().limits);
    // No try of a malformed request can ever have been applied.
    if (absl::IsInvalidArgument(decoded.status()))
      return WithOutcome(WriteOutcome::kNotApplied, decoded.status());
    ASSIGN_OR_RETURN(decoded_, std::move(decoded));
  }
  return &*decoded_;
}

void RequestReader::Release() {
  bytes_.Release();
  if (!std::exchange(large_, false)) return;
  // Assigning would keep the capacity.
  const wire::ReceivedRequest freed = std::exchange(received_, {});
  decoded_.reset();
  memory_.reset();
}

}  // namespace tensorops::server
