// The map engine: applies a function to the elements of tensors of one shape, with no temporary.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/engines/map/function.h"
#include "core/parallel/scratch.h"
#include "core/tensor/loop_nest.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Once it is made, it allocates nothing and cannot fail.
class Mapper {
 public:
  // `operands` are the function's arguments. They have one shape, and any layouts. With `streams`,
  // results are written past the cache, and other threads see them only after a fence.
  static absl::StatusOr<Mapper> Create(Function&& function, absl::Span<const Tensor> operands,
                                       int workers, const Context& context, bool streams = false);

  // Computes the elements at these row-major positions, and writes result r's one after another
  // from targets[r] on. A target may be those same elements of a contiguous operand.
  //
  // Calls may run at once if each has its own `worker`.
  void Run(Range positions, absl::Span<std::byte* const> targets, int worker) const;

 private:
  // An operand as nested loops, whose strides are in bytes.
  struct Source {
    Source(const Tensor& operand, const Context& context);

    bool is_constant() const { return outer.empty() && line.size == 1 && row.strides[0] == 0; }
    void Load(Range positions, std::byte* target) const;

    Tensor tensor;
    Axes outer;
    Axis line;
    Axis row;
    bool is_contiguous;  // It is then read where it lies.
    bool is_cold;
  };

  Function function_;
  absl::InlinedVector<Source, 2> sources_;
  Scratch registers_;
  bool streams_ = false;
};

}  // namespace tensorops
