// Blocks of memory, and where they come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensorops {

// A block of memory that tensors share. A subclass's destructor gives the memory back.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

  // Whether the memory is someone else's. A program then neither stores it nor reuses it for a
  // result.
  bool borrowed() const { return borrowed_; }

  // Whether its pages came straight from the system, which zeroes each when it is first touched.
  bool began_as_zeros() const { return began_as_zeros_; }

  // Changes the size and keeps the bytes, though perhaps at another address. New bytes are zeros. A
  // large buffer is not copied. Nothing else may use it meanwhile, and only growth can fail.
  virtual absl::Status Resize(int64_t size);

 protected:
  Buffer(std::byte* data, int64_t size, bool borrowed = false, bool began_as_zeros = false)
      : data_(data), size_(size), borrowed_(borrowed), began_as_zeros_(began_as_zeros) {}

  void Place(std::byte* data, int64_t size) {
    data_ = data;
    size_ = size;
  }

 private:
  std::byte* data_;
  int64_t size_;
  bool borrowed_;
  bool began_as_zeros_;
};

using BufferPtr = std::shared_ptr<Buffer>;

// Wraps memory that is aligned for its elements, and holds `owner` for as long as it is in use.
BufferPtr BorrowBuffer(void* data, int64_t size, std::shared_ptr<const void> owner = nullptr);

bool IsAllZero(absl::Span<const std::byte> bytes);

class Allocator {
 public:
  static constexpr int64_t kAlignment = 64;

  virtual ~Allocator() = default;

  // Uninitialised memory, or RESOURCE_EXHAUSTED. It never waits, and is thread-safe.
  virtual absl::StatusOr<BufferPtr> Allocate(int64_t size) = 0;
};

}  // namespace tensorops
