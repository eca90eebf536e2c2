// A built-in combiner on one dtype: the type it accumulates in, and the loops that do so.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/engines/vector/combine.h"
#include "core/engines/vector/runs.h"
#include "core/engines/vector/sum.h"
#include "core/tensor/element.h"

namespace tensorops {

absl::string_view NameOf(Combiner combiner);

// Arithmetic on halves accumulates in f32. A mean is summed in a type wide enough not to overflow.
class Reducer {
 public:
  // INVALID_ARGUMENT if the combiner has no meaning for the dtype. `combiner` must not be kReplace.
  static absl::StatusOr<Reducer> Of(Combiner combiner, Dtype dtype);

  // Returns this reducer in a form that can take weights: halves then accumulate in f32 whatever
  // the combiner.
  Reducer ForWeights() const;

  Combiner combiner() const { return combiner_; }
  Dtype dtype() const { return dtype_; }
  bool is_mean() const { return combiner_ == Combiner::kMean; }
  bool widens() const { return wide_ != dtype_; }
  // The size of one accumulator, in bytes.
  int64_t size() const { return wide_ ? SizeOf(*wide_) : static_cast<int64_t>(sizeof(Int128)); }
  const CombineLoops& loops() const { return loops_; }

  // Returns the fast loop for sums of bags, or null unless this reducer adds a common float dtype.
  SumLoop FindSumLoop() const;

  // Whether any order and grouping of the updates gives the same bits.
  bool is_exact() const;

  // neutral() is the accumulator that leaves any value unchanged, and identity() the one that a
  // reduction starts from. They differ only for float sums, where they are -0 and +0.
  Scalar neutral() const;
  Scalar identity() const;

  Scalar Widened(const std::byte* element) const;
  void Fill(std::byte* sums, const Scalar& value, int64_t count) const;

  // Load widens `count` runs of `length` elements into accumulators. Store narrows as many back
  // from `sums`, where they must be contiguous.
  void Load(const Runs& sums, const Runs& source, int64_t count, int64_t length) const;
  void Store(const Runs& target, std::byte* sums, int64_t count, int64_t length) const;

  // Combines each run of elements into its run of accumulators, in order. With `weights`, run i is
  // first multiplied by the element weights[i]; the reducer must then come from ForWeights, and
  // must not be a mean of integers.
  void Accumulate(const Runs& sums, const Runs& source, int64_t count, int64_t length,
                  const Runs* weights = nullptr) const;

  // Turns contiguous rows of sums into means, dividing row i by counts[i]. A count of 0 gives 0.
  void Divide(std::byte* sums, const int64_t* counts, int64_t rows, int64_t length) const;

 private:
  Reducer(Combiner combiner, Dtype dtype, std::optional<Dtype> wide);

  void Widen(std::byte* sums, const std::byte* source, int64_t count) const;
  void Narrow(std::byte* target, const std::byte* sums, int64_t count) const;

  Combiner combiner_;
  Dtype dtype_;
  std::optional<Dtype> wide_;  // The accumulators' dtype, or unset if they are Int128.
  CombineLoops loops_;
};

}  // namespace tensorops
