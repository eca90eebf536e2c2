// A typed, strided view of a shared buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/buffer.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensorops {

// Copying a Tensor shares its elements.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Dtype dtype, const Layout& layout, BufferPtr buffer)
      : dtype_(dtype), layout_(layout), buffer_(std::move(buffer)) {}
  // A row-major tensor at the start of `buffer`.
  Tensor(const TensorType& type, BufferPtr buffer)
      : dtype_(type.dtype), layout_{type.shape, type.shape}, buffer_(std::move(buffer)) {
    layout_.SetRowMajorStrides();
  }

  // Returns a new row-major tensor, whose elements are uninitialised.
  static absl::StatusOr<Tensor> Allocate(const TensorType& type, Allocator& allocator);

  // False for a default-constructed tensor.
  explicit operator bool() const { return buffer_ != nullptr; }

  Dtype dtype() const { return dtype_; }
  const Layout& layout() const { return layout_; }
  const Dims& shape() const { return layout_.shape; }
  int rank() const { return layout_.rank(); }
  TensorType type() const { return {dtype_, shape()}; }
  int64_t element_size() const { return SizeOf(dtype_); }
  int64_t element_count() const { return ElementCount(shape()); }
  int64_t byte_size() const { return element_count() * element_size(); }
  const BufferPtr& buffer() const { return buffer_; }

  // The bytes between neighbours along `dim`.
  int64_t byte_stride(int64_t dim) const { return layout_.strides[dim] * element_size(); }

  // The address of element (0, 0, ...).
  std::byte* data() const { return buffer_->data() + layout_.offset * element_size(); }

  // The elements of a contiguous tensor, as any type that divides them.
  template <typename T>
  absl::Span<T> span() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(byte_size()) / sizeof(T)};
  }

  // Another view of the same buffer.
  Tensor View(const Layout& layout) const { return {dtype_, layout, buffer_}; }

  // Changing the layout makes this tensor another view of its buffer, without the copy that View
  // makes.
  Layout& mutable_layout() { return layout_; }

  // Lets go of the buffer, which unsets the tensor.
  void Release() { buffer_.reset(); }

 private:
  Dtype dtype_ = Dtype::kF32;
  Layout layout_;
  BufferPtr buffer_;
};

}  // namespace tensorops
