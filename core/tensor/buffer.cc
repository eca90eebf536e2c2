#include "core/tensor/buffer.h"

#include <cstring>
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

absl::Status Buffer::Resize(int64_t /*size*/) {
  return absl::InternalError("only a buffer from a pool can be resized");
}

BufferPtr BorrowBuffer(void* data, int64_t size, std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(data, size, std::move(owner));
}

bool IsAllZero(absl::Span<const std::byte> bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace tensorops
