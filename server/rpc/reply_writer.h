// Cuts a reply into messages, as fast as they are asked for.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "proto/wire/payload.h"
#include "server/backend/backend.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::server {

class ReplyWriter {
 public:
  ReplyWriter(Reply reply, bool readable);

  // Roughly, the memory that it stands for: even an empty output has a description.
  int64_t size() const { return remaining_ + 512 * std::ssize(reply_.outputs); }

  bool done() const { return started_ && remaining_ == 0; }

  // Not to be called after an error, or once it is done.
  absl::StatusOr<grpc::ByteBuffer> Next();

 private:
  absl::Status Describe(v1::ExecuteResponse& first);
  absl::StatusOr<wire::Chunks> NextPayload();

  Reply reply_;
  const bool readable_;
  bool started_ = false;
  size_t next_output_ = 0;
  int64_t remaining_ = 0;
  wire::PayloadWriter owned_;
  std::shared_ptr<BlockSource> source_;
  int64_t source_remaining_ = 0;
};

}  // namespace tensorops::server
