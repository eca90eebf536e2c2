// Memory that can be read and written past the page cache.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "absl/types/span.h"
#include "core/base/arithmetic.h"
#include "core/tensor/block_cache.h"
#include "server/disk/file_system.h"

namespace tensorops::server {

inline int64_t InWholeDiskBlocks(int64_t bytes) {
  return CeilDiv(bytes, kDiskBlockBytes) * kDiskBlockBytes;
}

// It does not count against the memory limit. A large one lies in huge pages, since a disk takes a
// transfer of few pieces much faster.
class AlignedBuffer {
 public:
  explicit AlignedBuffer(int64_t size) : size_(size) {
    const int64_t unit = size >= kHugePage / 2 ? kHugePage : kDiskBlockBytes;
    const Block block = MapPages(CeilDiv(size, unit) * unit);
    if (block.data == nullptr) throw std::bad_alloc();
    data_ = {block.data, Unmap{block.capacity}};
  }

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  absl::Span<std::byte> span() const { return absl::MakeSpan(data(), size_); }

 private:
  struct Unmap {
    void operator()(std::byte* data) const { munmap(data, capacity); }

    int64_t capacity;
  };

  std::unique_ptr<std::byte, Unmap> data_;
  int64_t size_;
};

}  // namespace tensorops::server
