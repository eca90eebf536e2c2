// The inner loop that changes dtypes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// Converts adjacent elements, by the rules of the convert operation. The two must not overlap.
void ConvertElements(Dtype to, std::byte* target, Dtype from, const std::byte* source,
                     int64_t count);

// Converts `count` runs of `length` elements. It does nothing, and returns false, unless the
// conversion is between a half dtype and f32 and a run fills a vector.
bool TryConvertRuns(Dtype to, const Runs& target, Dtype from, const Runs& source, int64_t count,
                    int64_t length);

}  // namespace tensorops
