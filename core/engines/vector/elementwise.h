// Inner loops for the instructions of a computation that no combiner covers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/computation.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// result[i] = op(operands[0][i], ...). The result overlaps no operand.
using ElementwiseLoop = void (*)(std::byte* result, const std::byte* const* operands,
                                 int64_t count);

// `dtype` is that of the last operand. Null where the instruction has no meaning, for halves (but
// for kSelect), and for the instructions that are combiners, conversions or mirrored comparisons.
ElementwiseLoop FindElementwiseLoop(Opcode op, Dtype dtype);

}  // namespace tensorops
