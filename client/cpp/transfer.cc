#include "client/cpp/transfer.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/tensor/memory_pool.h"
#include "proto/wire/listing.h"

namespace tensorops::client {

absl::Status ExportReader::Add(const v1::ExportTensorsResponse& message) {
  for (const v1::StoredTensor& tensor : message.tensors()) {
    ASSIGN_OR_RETURN(announced_.emplace_back(), wire::DecodeListing(tensor));
  }
  wire::Bytes data(reinterpret_cast<const std::byte*>(message.data().data()),
                   message.data().size());
  while (missing_bytes_ > 0 ? !data.empty() : !announced_.empty()) {
    if (missing_bytes_ == 0) {
      RETURN_IF_ERROR(sink_.BeginTensor(announced_.front()));
      missing_bytes_ = *ByteSize(announced_.front().type);
      announced_.pop_front();
    }
    const int64_t count = std::min<int64_t>(missing_bytes_, std::ssize(data));
    if (count > 0) RETURN_IF_ERROR(sink_.Append(data.first(count)));
    data.remove_prefix(count);
    missing_bytes_ -= count;
    if (missing_bytes_ == 0) RETURN_IF_ERROR(sink_.EndTensor());
  }
  if (data.empty()) return absl::OkStatus();
  return absl::InternalError("the export has more bytes than its tensors");
}

absl::Status ExportReader::CheckWhole() const {
  if (missing_bytes_ == 0) return absl::OkStatus();
  return absl::InternalError("the export has fewer bytes than its tensors");
}

absl::StatusOr<wire::Chunk> ImportWriter::Next(v1::ImportTensorsRequest& message) {
  // One more tensor, with the most attributes, still keeps a message within the protocol's limit.
  constexpr size_t kEnoughListingBytes = 256 << 10;
  message.set_overwrite(request_.overwrite && next_tensor_ == 0 && bytes_done_ == 0);
  ASSIGN_OR_RETURN(const BufferPtr buffer, DefaultPool().Allocate(wire::kChunkBytes));
  int64_t filled = 0;
  size_t listing_bytes = 0;
  while (next_tensor_ < request_.tensors.size() && filled < wire::kChunkBytes &&
         listing_bytes < kEnoughListingBytes) {
    const Listing& tensor = request_.tensors[next_tensor_];
    if (bytes_done_ == 0) {
      v1::StoredTensor& listed = *message.add_tensors();
      wire::EncodeListing(tensor, listed);
      listing_bytes += listed.ByteSizeLong();
    }
    ASSIGN_OR_RETURN(const int64_t size, ByteSize(tensor.type));
    const int64_t count = std::min(size - bytes_done_, wire::kChunkBytes - filled);
    if (count > 0) {
      const absl::Span<std::byte> target(buffer->data() + filled, count);
      RETURN_IF_ERROR(request_.read(next_tensor_, bytes_done_, target));
    }
    filled += count;
    bytes_done_ += count;
    if (bytes_done_ == size) {
      ++next_tensor_;
      bytes_done_ = 0;
    }
  }
  message.set_commit(next_tensor_ == request_.tensors.size());
  return wire::Chunk{buffer, wire::Bytes(buffer->data(), filled)};
}

}  // namespace tensorops::client
