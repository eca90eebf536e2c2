// Cuts a reply into messages, as fast as they are asked for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/payload.h"
#include "server/backend.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::server {

class ReplyWriter {
 public:
  struct Message {
    v1::ExecuteResponse response;
    wire::Chunks payload;
  };

  static absl::StatusOr<ReplyWriter> Start(Reply reply, bool readable);

  // Roughly, the memory that it stands for: even an empty output has a description.
  int64_t size() const { return remaining_ + 512 * std::ssize(reply_.outputs); }

  // Not to be called after an error, or after the message marked `last`.
  absl::StatusOr<Message> Next();

 private:
  absl::StatusOr<wire::Chunks> NextPayload();

  Reply reply_;
  v1::ExecuteResponse head_;  // Empty once it has been sent.
  size_t next_output_ = 0;
  int64_t remaining_ = 0;
  wire::PayloadWriter owned_;
  std::shared_ptr<BlockSource> source_;
  int64_t source_remaining_ = 0;
};

}  // namespace tensorops::server
