#include "core/tensor/buffer.h"

#include <utility>

namespace tensorops {
namespace {

class BorrowedBuffer final : public Buffer {
 public:
  BorrowedBuffer(void* data, int64_t size, std::shared_ptr<const void> owner)
      : Buffer(static_cast<std::byte*>(data), size, /*borrowed=*/true), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace

BufferPtr BorrowBuffer(void* data, int64_t size, std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(data, size, std::move(owner));
}

}  // namespace tensorops
