#include "core/tensor/tensor.h"

#include "core/base/status.h"

namespace tensorops {

absl::StatusOr<Tensor> Tensor::Allocate(const TensorType& type, Allocator& allocator) {
  ASSIGN_OR_RETURN(const int64_t size, ByteSize(type));
  ASSIGN_OR_RETURN(BufferPtr buffer, allocator.Allocate(size));
  return absl::StatusOr<Tensor>(absl::in_place, type, std::move(buffer));
}

}  // namespace tensorops
