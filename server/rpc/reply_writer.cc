#include "server/rpc/reply_writer.h"

#include <google/protobuf/arena.h>

#include <array>
#include <utility>

#include "core/base/status.h"
#include "proto/transport/grpc_codec.h"
#include "proto/wire/tensors.h"

namespace tensorops::server {

ReplyWriter::ReplyWriter(Reply reply, bool readable)
    : reply_(std::move(reply)), readable_(readable) {
  for (const Output& output : reply_.outputs) remaining_ += output.tensor.byte_size();
}

absl::StatusOr<grpc::ByteBuffer> ReplyWriter::Next() {
  // Most responses fit in here, and allocate nothing.
  alignas(std::max_align_t) std::array<char, 2048> room;
  google::protobuf::Arena arena(room.data(), room.size());
  v1::ExecuteResponse& response = *v1::ExecuteResponse::default_instance().New(&arena);
  if (!std::exchange(started_, true)) RETURN_IF_ERROR(Describe(response));
  wire::Chunks payload;
  if (remaining_ > 0) {
    ASSIGN_OR_RETURN(payload, NextPayload());
    remaining_ -= wire::TotalSize(payload);
  }
  response.set_last(done());
  return wire::Encode(response, payload);
}

absl::Status ReplyWriter::Describe(v1::ExecuteResponse& first) {
  RETURN_IF_ERROR(wire::EncodeOutputs(reply_.outputs, readable_, first));
  for (const auto& [name, version] : reply_.versions) (*first.mutable_versions())[name] = version;
  first.mutable_first_rows()->Add(reply_.first_rows.begin(), reply_.first_rows.end());
  first.set_replayed(reply_.replayed);
  for (int i = 0; i < first.outputs_size(); ++i) {
    if (first.outputs(i).streamed()) continue;
    remaining_ -= std::exchange(reply_.outputs[i].tensor, {}).byte_size();
  }
  return absl::OkStatus();
}

// Outputs that the reply owns share messages, and a source's blocks travel alone.
absl::StatusOr<wire::Chunks> ReplyWriter::NextPayload() {
  for (; source_ == nullptr && next_output_ < reply_.outputs.size(); ++next_output_) {
    const Tensor tensor = std::exchange(reply_.outputs[next_output_].tensor, {});
    if (tensor) {
      owned_.Add(tensor);
    } else if (!reply_.sources.empty()) {
      source_ = std::move(reply_.sources[next_output_]);
      source_remaining_ = tensor.byte_size();
    }
  }
  if (owned_.remaining() > 0) return owned_.Next();
  ASSIGN_OR_RETURN(const BufferPtr block, source_->Next());
  source_remaining_ -= block->size();
  if (source_remaining_ == 0) source_ = nullptr;
  return wire::Chunks{{block, wire::Bytes(block->data(), block->size())}};
}

}  // namespace tensorops::server
