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
  // INVALID_ARGUMENT if the combiner has no meaning for the dtype. Not for kReplace.
  static absl::StatusOr<Reducer> Of(Combiner combiner, Dtype dtype);

  // The same, but able to take weights: halves are multiplied in f32 whatever the combiner.
  Reducer ForWeights() const;

  Combiner combiner() const { return combiner_; }
  Dtype dtype() const { return dtype_; }
  bool is_mean() const { return combiner_ == Combiner::kMean; }
  bool widens() const { return wide_ != dtype_; }
  // Of an accumulator, in bytes.
  int64_t size() const { return wide_ ? SizeOf(*wide_) : static_cast<int64_t>(sizeof(Int128)); }
  const CombineLoops& loops() const { return loops_; }

  // Null unless it adds up a common float dtype.
  SumLoop FindSumLoop() const;

  // Whether any order and grouping of the updates gives the same bits.
  bool is_exact() const;

  // Accumulators: one that leaves any value as it is, and what a reduction starts from. They differ
  // for float sums, as -0 and +0.
  Scalar neutral() const;
  Scalar identity() const;

  Scalar Widened(const std::byte* element) const;
  void Fill(std::byte* sums, const Scalar& value, int64_t count) const;

  // Between runs of `length` elements, and as many runs of accumulators. Those stored are packed.
  void Load(const Runs& sums, const Runs& source, int64_t count, int64_t length) const;
  void Store(const Runs& target, std::byte* sums, int64_t count, int64_t length) const;

  // Combines each run of elements into its run of accumulators, in order. With `weights`, run i is
  // first multiplied by the element weights[i]; see ForWeights. A mean of integers takes none.
  void Accumulate(const Runs& sums, const Runs& source, int64_t count, int64_t length,
                  const Runs* weights = nullptr) const;

  // Turns adjacent rows of sums into means. A count of 0 gives 0.
  void Divide(std::byte* sums, const int64_t* counts, int64_t rows, int64_t length) const;

 private:
  Reducer(Combiner combiner, Dtype dtype, std::optional<Dtype> wide);

  void Widen(std::byte* sums, const std::byte* source, int64_t count) const;
  void Narrow(std::byte* target, const std::byte* sums, int64_t count) const;

  Combiner combiner_;
  Dtype dtype_;
  std::optional<Dtype> wide_;  // Unset for Int128.
  CombineLoops loops_;
};

}  // namespace tensorops
