// The payload: tensors' bytes, cut into messages and joined again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/tensor/tensor.h"
#include "proto/wire/protocol.h"

namespace tensorops::wire {

using Bytes = absl::Span<const std::byte>;

// Received bytes, which are unaligned and split wherever the transport split them.
using Pieces = absl::InlinedVector<Bytes, 2>;

int64_t TotalSize(const Pieces& pieces);

// Returns INVALID_ARGUMENT unless `missing_bytes` is 0. It is negative for a payload that is too
// long.
absl::Status CheckPayloadLength(int64_t missing_bytes);

// Bytes to send. gRPC reads them, and holds `owner`, until it has written them to the socket.
struct Chunk {
  BufferPtr owner;
  Bytes bytes;
};

using Chunks = absl::InlinedVector<Chunk, 2>;

int64_t TotalSize(absl::Span<const Chunk> chunks);

// Cuts contiguous tensors into the payloads of successive messages, copying nothing.
class PayloadWriter {
 public:
  void Add(const Tensor& tensor);

  int64_t remaining() const { return remaining_; }

  // The next message's payload. The writer lets go of each buffer with its last chunk.
  Chunks Next(int64_t max_bytes = kChunkBytes);

 private:
  Chunks tensors_;
  size_t next_ = 0;
  int64_t remaining_ = 0;
};

// Copies a payload into contiguous tensors as it arrives. They must outlive the reader.
class PayloadReader {
 public:
  void Add(const Tensor& tensor);

  int64_t remaining() const { return remaining_; }

  // INVALID_ARGUMENT, with nothing copied, if there are more bytes than the tensors have room for.
  absl::Status Append(const Pieces& pieces);

 private:
  absl::InlinedVector<absl::Span<std::byte>, 2> targets_;
  size_t next_ = 0;
  int64_t remaining_ = 0;
};

}  // namespace tensorops::wire
