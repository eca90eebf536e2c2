// Inner loops for the instructions EXP, LOG and POW.
#pragma once

#include "core/engines/vector/elementwise.h"

namespace tensorops {

// Null for other instructions, where these have no meaning, and for halves.
ElementwiseLoop FindExponentialLoop(Opcode op, Dtype dtype);

}  // namespace tensorops
