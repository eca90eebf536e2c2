// f16 conversion one element at a time, for processors without instructions for it.
#pragma once

#include <cstdint>

#include "core/tensor/element.h"

namespace tensorops {

void WidenF16(float* target, const F16* source, int64_t count);
void NarrowToF16(F16* target, const float* source, int64_t count);

}  // namespace tensorops
