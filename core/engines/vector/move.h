// Inner loops that move bytes. They know element widths, and no dtypes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/vector/runs.h"

namespace tensorops {

// A row that reads every second or third element is shuffled out of whole vectors if it has at
// least this many.
inline constexpr int64_t kFewestPicked = 5;

// Copies `count` runs of `bytes` each, in order.
void MoveRuns(const Runs& target, const Runs& source, int64_t count, int64_t bytes);

// Describes `count` repetitions of a MoveRuns, for MoveLines. Line i is written at i * target_step,
// and read at source_step * (source_offsets ? source_offsets[i] : i).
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
