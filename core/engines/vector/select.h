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

// Returns null for halves. `position_dtype`, the dtype of `chosen`, is i32 or i64.
SelectLoop FindSelectLoop(Dtype dtype, Dtype position_dtype);

// Runs of `length` adjacent windows. The first window of run i starts at element firsts[i] of
// `input`.
struct WindowRuns {
  const std::byte* input;
  absl::Span<const int64_t> firsts;
  int64_t length;
  absl::Span<const int64_t> taps;  // The offsets of a window's elements from its first.
};

// Writes the i32 position in `input` of the element that each window keeps, reading all of a window
// in one pass. It does nothing, and returns false, unless the dtype is a real float and the runs
// fill a vector.
bool TrySelectInRuns(Select select, Dtype dtype, const WindowRuns& windows, const Runs& chosen);

}  // namespace tensorops
