// Inner loops for the instructions of a computation.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/computation.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// result[i] = op(operands[0][i], ...). The result may be an operand of its own dtype, but must not
// overlap one in any other way.
using ElementwiseLoop = void (*)(std::byte* result, const std::byte* const* operands,
                                 int64_t count);

// `dtype` is that of the last operand. Null where the instruction has no meaning, for halves (but
// for kSelect), for combiners, conversions and mirrored comparisons, and for what chain.h and
// exponential.h cover.
ElementwiseLoop FindElementwiseLoop(Opcode op, Dtype dtype);

}  // namespace tensorops
