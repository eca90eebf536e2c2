// Seeded random values. An element's value depends on the seed and its position alone.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "core/engines/rules.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

struct RandomSequence {
  uint64_t seed = 0;
  uint64_t first_position = 0;
};

// `target` is contiguous. INVALID_ARGUMENT if the distribution does not suit its dtype.
absl::Status FillRandom(const Tensor& target, const Uniform& uniform, RandomSequence sequence,
                        const Context& context);
absl::Status FillRandom(const Tensor& target, const Normal& normal, RandomSequence sequence,
                        const Context& context);

}  // namespace tensorops
