// Builds a dense tensor from a COO array.
#include <numeric>

#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status SparseToDense::Apply(Frame& frame) const {
  const Tensor& coordinates = frame[indices];
  const Context& context = frame.context();
  REQUIRE(coordinates.rank() == 2 && coordinates.shape()[1] == std::ssize(shape),
          "indices has shape ", ToString(coordinates.shape()), ", but must have shape [n, ",
          shape.size(), "]");
  const Dims count = {coordinates.shape()[0]};
  REQUIRE(frame[values].rank() == 0 || frame[values].shape() == count, "values has shape ",
          ToString(frame[values].shape()), ", but must have shape ", ToString(count),
          " or be a scalar");
  Addressing addressing{.field = "indices",
                        .indices = coordinates,
                        .vector_dim = 1,
                        .index_map = Dims(shape.size()),
                        .rule = index_rule};
  std::ranges::iota(addressing.index_map, 0);
  addressing.AddIndexDims();

  ASSIGN_OR_RETURN(const Tensor result,
                   Tensor::Allocate({frame[values].dtype(), shape}, *context.allocator));
  RETURN_IF_ERROR(FillWith(result, {}, context));
  const bool adds = combiner == Combiner::kDefault || combiner == Combiner::kAdd;
  const UpdateRule rule{.combiner = adds ? Combiner::kAdd : combiner, .exclude_self = !adds};
  RETURN_IF_ERROR(
      CheckAndScatter(Destination(result), "values", frame[values], addressing, rule, context));
  return frame.Return(result);
}

}  // namespace tensorops
