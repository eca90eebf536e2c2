// Inner loops for the instructions of a computation that no combiner covers, and for selection.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/kernels/rules.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// result[i] = op(operands[0][i], ...). The result overlaps no operand.
using ElementwiseLoop = void (*)(std::byte* result, const std::byte* const* operands,
                                 int64_t count);

// `dtype` is that of the last operand. Null where the instruction has no meaning, for halves (but
// for kSelect), and for the instructions that are combiners, conversions or mirrored comparisons.
ElementwiseLoop FindElementwiseLoop(Opcode op, Dtype dtype);

// Where select(best[i], next[i]) fails: best[i] = next[i], and chosen[i] = position.
using SelectLoop = void (*)(Select select, std::byte* best, std::byte* chosen,
                            const std::byte* next, int64_t position, int64_t count);

// `position_dtype`, that of `chosen`, is i32 or i64. Null for halves.
SelectLoop FindSelectLoop(Dtype dtype, Dtype position_dtype);

}  // namespace tensorops
