// An allocator for dry runs: its buffers have sizes and no bytes, and it keeps their peak.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "core/tensor/buffer.h"
#include "core/tensor/element.h"

namespace tensorops {

// For one thread. It must outlive its buffers.
class DryAllocator final : public Allocator {
 public:
  absl::StatusOr<BufferPtr> Allocate(int64_t size) override {
    return std::make_shared<DryBuffer>(size, *this);
  }

  int64_t peak() const { return static_cast<int64_t>(std::min<Int128>(peak_, INT64_MAX)); }

 private:
  class DryBuffer final : public Buffer {
   public:
    DryBuffer(int64_t size, DryAllocator& owner) : Buffer(nullptr, size), owner_(owner) {
      owner_.used_ += size;
      owner_.peak_ = std::max(owner_.peak_, owner_.used_);
    }
    ~DryBuffer() override { owner_.used_ -= size(); }

    absl::Status Resize(int64_t new_size) override {
      owner_.used_ += new_size - size();
      owner_.peak_ = std::max(owner_.peak_, owner_.used_);
      Place(nullptr, new_size);
      return absl::OkStatus();
    }

   private:
    DryAllocator& owner_;
  };

  Int128 used_ = 0;
  Int128 peak_ = 0;
};

}  // namespace tensorops
