// The inner loop that changes dtypes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/dtype.h"

namespace tensorops {

// Converts adjacent elements, by the rules of the convert operation. The two must not overlap.
void ConvertElements(Dtype to, std::byte* target, Dtype from, const std::byte* source,
                     int64_t count);

}  // namespace tensorops
