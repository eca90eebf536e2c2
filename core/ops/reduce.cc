// Reduces whole dimensions: windows that cover them.
#include <algorithm>
#include <optional>

#include "core/engines/window/window_reduce.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {

absl::Status Reduce::Apply(Frame& frame) const {
  const Tensor& input = frame[operand];
  std::optional<Function> function;
  if (computation) {
    REQUIRE(computation->results.size() == 1, "computation: it has ", computation->results.size(),
            " results, but must have 1");
    ASSIGN_OR_RETURN(function, Function::CompileMap(*computation, {input.dtype()}));
    function->FitLanes(input.element_count());
  }
  const Dtype dtype = function ? function->result_dtype(0) : input.dtype();
  RETURN_IF_ERROR(CheckScalar("init_value", frame[init_value], dtype, 2));
  RETURN_IF_ERROR(CheckAreDims({"dimensions", dimensions}, "the operand", input.rank(), 4));
  RETURN_IF_ERROR(CheckUnique({"dimensions", dimensions}, {}, 5));
  ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(combiner, dtype));
  Window window;
  Dims shape;
  for (int d = 0; d < input.rank(); ++d) {
    const bool reduced = std::ranges::contains(dimensions, d);
    window.push_back(reduced ? WindowDim::Whole(input.shape()[d])
                             : WindowDim::Plain(input.shape()[d]));
    if (!reduced) shape.push_back(input.shape()[d]);
  }
  ASSIGN_OR_RETURN(const Tensor result,
                   ReduceWindows(input, window, reducer, frame[init_value], frame.context(),
                                 function ? &*function : nullptr));
  return frame.Return(result.View(Layout::RowMajor(shape)));
}

}  // namespace tensorops
