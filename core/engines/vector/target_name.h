// Which of the compiled instruction sets this machine runs.
#pragma once

namespace tensorops {

// Such as "AVX2".
const char* VectorTarget();

}  // namespace tensorops
