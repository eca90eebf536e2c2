#include "proto/wire/payload.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "core/base/status.h"

namespace tensorops::wire {

static_assert(std::endian::native == std::endian::little, "the payload is little-endian");

int64_t TotalSize(const Pieces& pieces) {
  int64_t total = 0;
  for (const Bytes piece : pieces) total += std::ssize(piece);
  return total;
}

int64_t TotalSize(absl::Span<const Chunk> chunks) {
  int64_t total = 0;
  for (const Chunk& chunk : chunks) total += std::ssize(chunk.bytes);
  return total;
}

absl::Status CheckPayloadLength(int64_t missing_bytes) {
  if (missing_bytes == 0) return absl::OkStatus();
  return InvalidArgument("the payload is ", std::abs(missing_bytes), " bytes ",
                         missing_bytes > 0 ? "shorter" : "longer", " than the streamed tensors");
}

void PayloadWriter::Add(const Tensor& tensor) {
  if (tensor.byte_size() == 0) return;
  tensors_.push_back({tensor.buffer(), tensor.span<const std::byte>()});
  remaining_ += tensor.byte_size();
}

Chunks PayloadWriter::Next(int64_t max_bytes) {
  Chunks chunks;
  for (int64_t room = std::min(max_bytes, remaining_); room > 0;) {
    Chunk& tensor = tensors_[next_];
    const int64_t size = std::min<int64_t>(room, std::ssize(tensor.bytes));
    chunks.push_back({tensor.owner, tensor.bytes.first(size)});
    tensor.bytes.remove_prefix(size);
    if (tensor.bytes.empty()) tensors_[next_++].owner.reset();
    room -= size;
    remaining_ -= size;
  }
  return chunks;
}

void PayloadReader::Add(const Tensor& tensor) {
  if (tensor.byte_size() == 0) return;
  targets_.push_back(tensor.span<std::byte>());
  remaining_ += tensor.byte_size();
}

absl::Status PayloadReader::Append(const Pieces& pieces) {
  const int64_t total = TotalSize(pieces);
  if (total > remaining_) return CheckPayloadLength(remaining_ - total);
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      absl::Span<std::byte>& target = targets_[next_];
      const size_t size = std::min(piece.size(), target.size());
      std::memcpy(target.data(), piece.data(), size);
      piece.remove_prefix(size);
      target.remove_prefix(size);
      if (target.empty()) ++next_;
    }
  }
  remaining_ -= total;
  return absl::OkStatus();
}

}  // namespace tensorops::wire
