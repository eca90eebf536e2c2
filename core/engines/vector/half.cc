#include "core/engines/vector/half.h"

#include <Eigen/Core>

namespace tensorops {

void WidenF16(float* target, const F16* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    target[i] = static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(source[i].bits));
  }
}

void NarrowToF16(F16* target, const float* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    target[i].bits = Eigen::numext::bit_cast<uint16_t>(Eigen::half(source[i]));
  }
}

}  // namespace tensorops
