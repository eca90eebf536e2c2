// The inner loop that sums bags of rows, with the accumulators in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// sums[b] = 0 + the rows from ends[b - 1] to ends[b], in order.
struct BagSums {
  Runs sums;  // Evenly spaced.
  Runs rows;  // With offsets.
  const int64_t* ends = nullptr;
  int64_t bags = 0;
  int64_t length = 0;  // The elements in a row.
  const std::byte* partial_sum =
      nullptr;  // Optional: the first bag's sum from earlier batches. It must not overlap `sums`.
  const std::byte* weights =
      nullptr;  // Optional: a factor for each row, in the accumulators' dtype.
};

using SumLoop = void (*)(const BagSums& args);

// Returns null except for the common float dtypes.
SumLoop FindSumLoop(Dtype dtype, Dtype accumulator);

}  // namespace tensorops
