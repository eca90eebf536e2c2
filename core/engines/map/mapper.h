// The map engine: applies a function to the elements of tensors of one shape, with no temporary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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
  // `operands` are the function's arguments. They have one shape, and any layouts.
  static absl::StatusOr<Mapper> Create(Function function, absl::Span<const Tensor> operands,
                                       int workers, const Context& context);

  // Computes the elements at these row-major positions, and writes result r's one after another
  // from targets[r] on. A target may be those same elements of a contiguous operand.
  //
  // Calls may run at once if each has its own `worker`.
  void Run(Range positions, absl::Span<std::byte* const> targets, int worker) const;

 private:
  // An operand as nested loops, whose strides are in bytes.
  struct Source {
    explicit Source(const Tensor& operand);

    bool is_constant() const { return outer.empty() && line.size == 1 && row.strides[0] == 0; }
    void Load(Range positions, std::byte* target) const;

    Tensor tensor;
    Axes outer;
    Axis line;
    Axis row;
  };

  Function function_;
  std::vector<Source> sources_;
  Scratch registers_;
};

}  // namespace tensorops
