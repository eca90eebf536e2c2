// Inner loops that apply a built-in combiner.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/combiner.h"
#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// The arguments of CombineLoops::fold. A tap is one of the inputs that are combined into an output,
// as in a filter. For each row in order, and element by element, target =
// combine(...combine(combine(first, tap 0), tap 1)..., last tap), where the taps lie `tap_step`
// apart from `source`. None of the Runs has offsets. `first` may be `target`, or its previous row.
struct Fold {
  Runs target;
  Runs first;
  Runs source;
  int64_t rows = 1;
  int64_t length = 0;  // In elements.
  int64_t taps = 1;
  int64_t tap_step = 0;  // In bytes.
};

// The arguments of CombineLoops::reduce_in_lanes, which reduces each row's adjacent taps to one.
// Tap i goes to accumulator i % lanes, and the accumulators are then combined as a tree, so that
// even narrow taps fill a vector. Neither Runs has offsets.
struct LaneReduction {
  static constexpr int64_t kMostBytes = 16 << 10;  // The most that the accumulators may take.

  Runs target;
  Runs source;
  int64_t rows = 1;
  int64_t length = 1;  // The elements in one tap.
  int64_t taps = 1;
  int64_t lanes = 1;  // A power of two, and at most `taps`.
};

struct CombineLoops {
  // For each run in order: target = combine(target, source). `target` has offsets, which may
  // repeat.
  void (*runs)(const Runs& target, const Runs& source, int64_t count, int64_t length) = nullptr;
  void (*fold)(const Fold& fold) = nullptr;
  void (*reduce_in_lanes)(const LaneReduction& reduction) = nullptr;

  explicit operator bool() const { return runs != nullptr; }
};

// The result is unset where the combiner has no meaning for the dtype, for kReplace and kMean, and
// for arithmetic on halves.
CombineLoops FindCombineLoops(Combiner combiner, Dtype dtype);

// Returns the loops of kAdd on Int128, in which means of integers are summed.
CombineLoops Int128AddLoops();

}  // namespace tensorops
