// Parses a call's requests within the memory limit: a list of small numbers can take many times its
// size. A small request that differs from the one before only in its `data` is not decoded again.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/transport/grpc_codec.h"
#include "server/rpc/decoded_request.h"
#include "server/rpc/handler.h"

namespace tensorops::server {

class RequestReader {
 public:
  explicit RequestReader(const Call& call) : call_(call) {}

  // Takes the message's bytes, and keeps them until Release.
  absl::Status Read(grpc::ByteBuffer& message);

  // After Read.
  wire::ReceivedRequest& received() { return received_; }
  absl::StatusOr<const DecodedRequest*> Decode();

  void Release();

 private:
  const Call& call_;
  wire::ReceivedBytes bytes_;
  wire::ReceivedRequest received_;
  std::optional<DecodedRequest> decoded_;  // Of `received_`.
  std::optional<Reservation> memory_;
  bool large_ = false;  // What has been parsed is not worth keeping.
};

}  // namespace tensorops::server
