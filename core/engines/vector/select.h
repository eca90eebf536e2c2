// Inner loops that find which element of each window a comparison keeps.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/engines/combiner.h"
#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// Where select(best[i], next[i]) fails: best[i] = next[i], and chosen[i] = position.
using SelectLoop = void (*)(Select select, std::byte* best, std::byte* chosen,
                            const std::byte* next, int64_t position, int64_t count);

// `position_dtype`, that of `chosen`, is i32 or i64. Null for halves.
SelectLoop FindSelectLoop(Dtype dtype, Dtype position_dtype);

// Runs of adjacent windows, whose first taps are at `firsts` in `input`.
struct WindowRuns {
  const std::byte* input;
  absl::Span<const int64_t> firsts;
  int64_t length;
  absl::Span<const int64_t> taps;  // From the first one on, in elements.
};

// Writes the i32 position in `input` of each window's choice, with all its taps in one pass. It
// does nothing, and returns false, unless the dtype is a real float and the runs fill a vector.
bool TrySelectInRuns(Select select, Dtype dtype, const WindowRuns& windows, const Runs& chosen);

}  // namespace tensorops
