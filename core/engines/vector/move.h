// Inner loops that move bytes. They know element widths, and no dtypes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/vector/runs.h"

namespace tensorops {

// From this many on, every second or third element is picked out of whole vectors.
inline constexpr int64_t kFewestPicked = 5;

// Copies `count` runs of `bytes` each, in order.
void MoveRuns(const Runs& target, const Runs& source, int64_t count, int64_t bytes);

// The same for several evenly spaced lists. With offsets, their sources lie as Runs' do.
struct Lines {
  int64_t count = 1;
  int64_t target_step = 0;  // In bytes.
  int64_t source_step = 0;
  const int64_t* source_offsets = nullptr;
};
void MoveLines(const Runs& target, const Runs& source, int64_t count, int64_t bytes,
               const Lines& lines);

// Copies the elements whose `mask` byte is non-zero, and returns their number. `width` is 1, 2, 4
// or 8. All `count` elements of `target` may be overwritten, and it may be `source` itself.
int64_t Compress(std::byte* target, const std::byte* source, const uint8_t* mask, int64_t count,
                 int64_t width);

int64_t CountNonZero(const uint8_t* mask, int64_t count);

}  // namespace tensorops
