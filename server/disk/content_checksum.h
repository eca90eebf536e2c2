// A checksum of a tensor's bytes that a small write updates at a small cost.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/engines/scatter/footprint.h"
#include "core/tensor/buffer.h"

namespace tensorops::server {

// The sum of a term for each block. The blocks' hashes are kept, so old bytes are never needed.
class ContentChecksum {
 public:
  static constexpr int64_t kBlockBytes = 1024;

  // What Allocate takes for content of this size.
  static int64_t MemoryFor(int64_t content_bytes);

  // The value is meaningless until Refresh has seen the whole content.
  static absl::StatusOr<ContentChecksum> Allocate(int64_t content_bytes, Allocator& allocator);

  uint64_t value() const { return value_; }

  void Refresh(const Buffer& content, const Context& context);
  void Refresh(const Buffer& content, const Footprint& changed, const Context& context);

 private:
  uint32_t* hashes() const { return reinterpret_cast<uint32_t*>(hashes_->data()); }

  BufferPtr hashes_;
  uint64_t value_ = 0;
};

}  // namespace tensorops::server
