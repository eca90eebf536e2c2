// Parses a request within the memory limit: a list of small numbers can take many times its size.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "core/tensor/status.h"
#include "proto/grpc_codec.h"
#include "server/rpc/handler.h"

namespace tensorops::server {

// Keep it for as long as what it parsed.
class RequestParser {
 public:
  absl::StatusOr<wire::ReceivedRequest> Parse(const grpc::ByteBuffer& message, const Call& call) {
    return wire::DecodeRequest(message, [&](int64_t bytes) {
      if (bytes <= kUncountedBytes) return absl::OkStatus();
      absl::StatusOr<Reservation> memory = call.service().backend.Reserve(bytes, call.caller());
      if (!memory.ok()) return WithContext("parsing the request", memory.status());
      memory_ = *std::move(memory);
      return absl::OkStatus();
    });
  }

 private:
  static constexpr int64_t kUncountedBytes = 1 << 20;

  std::optional<Reservation> memory_;
};

}  // namespace tensorops::server
