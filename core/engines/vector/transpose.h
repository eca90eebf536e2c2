// The inner loop that transposes a tile.
#pragma once

#include <cstdint>

#include "core/engines/vector/runs.h"

namespace tensorops {

// Whether a tile is large enough, and its elements of a width that TransposeTile takes.
constexpr bool CanTranspose(int64_t rows, int64_t columns, int64_t width) {
  return width < 16 && 16 % width == 0 && rows * width >= 16 && columns * width >= 16;
}

// Element c of target[r] is element r of source[c]. Both lists are evenly spaced.
void TransposeTile(const Runs& target, const Runs& source, int64_t rows, int64_t columns,
                   int64_t width);

}  // namespace tensorops
