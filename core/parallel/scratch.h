// Working memory for each worker of a parallel loop, charged to the budget.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "core/parallel/context.h"

namespace tensorops {

// Pads T, so that the workers' entries in an array do not share cache lines (false sharing).
template <typename T>
struct alignas(2 * kCacheLine) CacheLinePadded : T {};

class Scratch {
 public:
  Scratch() = default;

  static absl::StatusOr<Scratch> Allocate(int workers, int64_t bytes, const Context& context) {
    const int64_t step = SaturatingProduct(CeilDiv(bytes, kCacheLine), kCacheLine);
    absl::StatusOr<BufferPtr> buffer =
        context.allocator->Allocate(SaturatingProduct(workers, step));
    if (!buffer.ok()) return std::move(buffer).status();
    return Scratch(*std::move(buffer), step);
  }

  std::byte* operator[](int worker) const { return buffer_->data() + worker * step_; }

 private:
  Scratch(BufferPtr buffer, int64_t step) : buffer_(std::move(buffer)), step_(step) {}

  BufferPtr buffer_;
  int64_t step_ = 0;
};

}  // namespace tensorops
