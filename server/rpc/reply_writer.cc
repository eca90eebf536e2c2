#include "server/rpc/reply_writer.h"

#include <utility>

#include "core/tensor/status.h"
#include "proto/tensors.h"

namespace tensorops::server {

absl::StatusOr<ReplyWriter> ReplyWriter::Start(Reply reply, bool readable) {
  ReplyWriter writer;
  v1::ExecuteResponse& head = writer.head_;
  RETURN_IF_ERROR(wire::EncodeOutputs(reply.outputs, readable, head));
  for (const auto& [name, version] : reply.versions) (*head.mutable_versions())[name] = version;
  head.set_replayed(reply.replayed);
  for (int i = 0; i < head.outputs_size(); ++i) {
    Tensor& tensor = reply.outputs[i].tensor;
    if (head.outputs(i).streamed()) {
      writer.remaining_ += tensor.byte_size();
    } else {
      tensor = {};
    }
  }
  writer.reply_ = std::move(reply);
  return writer;
}

absl::StatusOr<ReplyWriter::Message> ReplyWriter::Next() {
  Message message;
  message.response.Swap(&head_);
  if (remaining_ > 0) {
    ASSIGN_OR_RETURN(message.payload, NextPayload());
    for (const wire::Chunk& chunk : message.payload) remaining_ -= std::ssize(chunk.bytes);
  }
  message.response.set_last(remaining_ == 0);
  return message;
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
