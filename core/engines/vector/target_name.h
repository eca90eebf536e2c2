// Which of the compiled instruction sets this machine runs.
#pragma once

namespace tensorops {

// Returns the name of the instruction set in use, such as "AVX2".
const char* VectorTarget();

}  // namespace tensorops
