// How the inner loops are told where their elements are.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/arithmetic.h"

namespace tensorops {

// Memory that the next batch will read in order. A loop over single elements prefetches it as it
// goes, since the hardware prefetcher does not keep up with a stream that is read in bursts.
struct PrefetchStream {
  const std::byte* data = nullptr;
  int64_t step = 0;  // The bytes to prefetch for each element of the loop.
};

// A list of runs of adjacent elements. Run i starts at base + step * (offsets ? offsets[i] : i).
struct Runs {
  std::byte* base = nullptr;
  int64_t step = 0;  // In bytes.
  const int64_t* offsets = nullptr;
  bool cold = false;  // Not likely to be in cache: prefetch when reading, bypass it when writing.
  bool read_once = false;  // Read once, and too large to keep in the cache.
  // The next batch's indices, and the part of the table or of the updates that it will scan.
  std::array<PrefetchStream, 2> prefetch_streams;

  std::byte* operator[](int64_t i) const { return base + step * (offsets ? offsets[i] : i); }

  // Whether `count` runs of `bytes` each are contiguous in memory.
  bool IsPacked(int64_t count, int64_t bytes) const {
    return count == 1 || (offsets == nullptr && step == bytes);
  }

  // Returns the runs from `first` on, each without its first `bytes`.
  Runs From(int64_t first, int64_t bytes = 0) const {
    Runs rest = *this;
    rest.base += bytes + (offsets ? 0 : step * first);
    if (offsets != nullptr) rest.offsets += first;
    for (PrefetchStream& stream : rest.prefetch_streams) stream.data += first * stream.step;
    return rest;
  }
};

// Calls tile(rows, columns) over a `rows` by `columns` grid, with at most `most` cells a tile.
template <typename Tile>
void ForEachTile(int64_t rows, int64_t columns, int64_t most, Tile&& tile) {
  const int64_t width = std::min(columns, most);
  const int64_t height = most / std::max<int64_t>(width, 1);
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      tile(Range{row, std::min(rows, row + height)},
           Range{column, std::min(columns, column + width)});
    }
  }
}

template <typename T>
std::byte* AsBytes(T* pointer) {
  return reinterpret_cast<std::byte*>(pointer);
}

}  // namespace tensorops
