// Memory that can be read and written past the page cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/types/span.h"
#include "core/base/arithmetic.h"
#include "server/disk/file_system.h"

namespace tensorops::server {

inline int64_t InWholeDiskBlocks(int64_t bytes) {
  return CeilDiv(bytes, kDiskBlockBytes) * kDiskBlockBytes;
}

// Its bytes start uninitialised. It does not count against the memory limit.
class AlignedBuffer {
 public:
  explicit AlignedBuffer(int64_t size)
      : data_(static_cast<std::byte*>(operator new(size, kAlignment))), size_(size) {}

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  absl::Span<std::byte> span() const { return absl::MakeSpan(data(), size_); }

 private:
  static constexpr std::align_val_t kAlignment{kDiskBlockBytes};

  struct Free {
    void operator()(std::byte* data) const { operator delete(data, kAlignment); }
  };

  std::unique_ptr<std::byte, Free> data_;
  int64_t size_;
};

}  // namespace tensorops::server
