// Inner loops that apply a built-in combiner.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/combiner.h"
#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// For each row in order: target = ((first . source) . the next tap of source) . ..., element by
// element. The lists are evenly spaced. `first` may be `target`, or its previous row.
struct Fold {
  Runs target;
  Runs first;
  Runs source;
  int64_t rows = 1;
  int64_t length = 0;  // In elements.
  int64_t taps = 1;
  int64_t tap_step = 0;  // In bytes.
};

// For each row: deals its adjacent taps out to `lanes` accumulators in turn, and then combines
// those in halves. The lists are evenly spaced.
struct LaneReduction {
  static constexpr int64_t kMostBytes = 16 << 10;  // Of the accumulators.

  Runs target;
  Runs source;
  int64_t rows = 1;
  int64_t length = 1;  // Of a tap, in elements.
  int64_t taps = 1;
  int64_t lanes = 1;  // A power of two, and at most `taps`.
};

struct CombineLoops {
  // For each run in order: target = target . source. `target` has offsets, which may repeat.
  void (*runs)(const Runs& target, const Runs& source, int64_t count, int64_t length) = nullptr;
  void (*fold)(const Fold& fold) = nullptr;
  void (*reduce_in_lanes)(const LaneReduction& reduction) = nullptr;

  explicit operator bool() const { return runs != nullptr; }
};

// Unset where a combiner has no meaning, for kReplace and kMean, and for arithmetic on halves.
CombineLoops FindCombineLoops(Combiner combiner, Dtype dtype);

// kAdd on Int128, in which means of integers are summed.
CombineLoops Int128AddLoops();

}  // namespace tensorops
