#include "core/ops/indexed.h"

#include <numeric>

#include "core/engines/gather/gather.h"
#include "core/engines/scatter/scatter.h"
#include "core/ops/checks.h"

namespace tensorops {

absl::StatusOr<Addressing> AlongAxis(const Layout& operand, const Tensor& indices, int64_t axis,
                                     const IndexRule& rule) {
  ASSIGN_OR_RETURN(const int along, ResolveAxis("axis", axis, std::max(operand.rank(), 1)));
  // A scalar operand counts as a vector of one element, as in NumPy and PyTorch.
  if (operand.rank() == 0) return AtPositions("indices", indices, rule);
  Addressing addressing{.field = "indices", .indices = indices, .index_map = {along}, .rule = rule};
  addressing.AddWindowDims(operand.shape, 0, along);
  addressing.AddIndexDims();
  addressing.AddWindowDims(operand.shape, along + 1, operand.rank());
  return addressing;
}

absl::StatusOr<Addressing> AlongDim(const Tensor& input, const Tensor& index, int64_t dim,
                                    const IndexRule& rule) {
  REQUIRE(index.rank() == input.rank(), "index has rank ", index.rank(), ", but input has rank ",
          input.rank());
  ASSIGN_OR_RETURN(const int along, ResolveAxis("dim", dim, std::max(input.rank(), 1)));
  if (input.rank() == 0) return AtPositions("index", index, rule);
  Addressing addressing{.field = "index", .indices = index, .index_map = {along}, .rule = rule};
  for (int d = 0; d < index.rank(); ++d) {
    const int64_t size = index.shape()[d];
    REQUIRE(d == along || size <= input.shape()[d], "index dimension ", d, " has size ", size,
            ", but input dimension ", d, " has size ", input.shape()[d]);
    addressing.dims.push_back({size, d == along ? kNoDim : d, d});
  }
  return addressing;
}

Addressing AtPositions(absl::string_view field, const Tensor& indices, const IndexRule& rule) {
  Addressing addressing{.field = field, .indices = indices, .linear = true, .rule = rule};
  addressing.AddIndexDims();
  return addressing;
}

Addressing AtStart(const Tensor& start_indices, DimSpan shape, const IndexRule& rule) {
  Addressing addressing{
      .field = "start_indices", .indices = start_indices, .vector_dim = 0, .rule = rule};
  addressing.index_map.resize(shape.size());
  std::ranges::iota(addressing.index_map, 0);
  addressing.AddWindowDims(shape, 0, static_cast<int>(shape.size()));
  return addressing;
}

absl::StatusOr<Tensor> CheckAndGather(const Tensor& operand, const Addressing& addressing,
                                      const Tensor& fill_value, const Frame& frame) {
  RETURN_IF_ERROR(CheckIsIndex(addressing.field, addressing.indices));
  RETURN_IF_ERROR(CheckIndexRule(addressing.rule,
                                 {OutOfBounds::kError, OutOfBounds::kClamp, OutOfBounds::kFill}));
  RETURN_IF_ERROR(CheckScalar("fill_value", fill_value, operand.dtype()));
  RETURN_IF_ERROR(frame.NotifyBeforeRead(addressing));
  return GatherFrom(operand, addressing, fill_value, frame.context());
}

absl::Status CheckScatterIndices(const Addressing& addressing) {
  if (!addressing.indices) return absl::OkStatus();
  RETURN_IF_ERROR(CheckIsIndex(addressing.field, addressing.indices));
  return CheckIndexRule(addressing.rule, {OutOfBounds::kError, OutOfBounds::kClamp,
                                          OutOfBounds::kDrop, OutOfBounds::kDropWindow});
}

absl::Status CheckAndScatter(const Destination& target, absl::string_view field,
                             const Tensor& updates, const Addressing& addressing,
                             const UpdateRule& rule, const Context& context,
                             const Tensor& init_value) {
  RETURN_IF_ERROR(CheckScatterIndices(addressing));
  RETURN_IF_ERROR(CheckDtype(field, updates, target.tensor.dtype()));
  RETURN_IF_ERROR(CheckScalar("init_value", init_value, target.tensor.dtype()));
  const Dims shape = addressing.DenseShape();
  if (updates.shape() == shape) {
    return ScatterInto({&target, 1}, {&updates, 1}, addressing, rule, init_value, context);
  }
  ASSIGN_OR_RETURN(const Tensor dense, Broadcast(field, updates, shape));
  return ScatterInto({&target, 1}, {&dense, 1}, addressing, rule, init_value, context);
}

}  // namespace tensorops
