// StableHLO's scatter.
#include "core/engines/scatter/scatter.h"

#include "core/engines/map/function.h"
#include "core/ops/checks.h"
#include "core/ops/dimension_numbers.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {
namespace {

absl::Status CheckTensors(absl::Span<const Tensor> inputs, absl::Span<const Tensor> updates) {
  REQUIRE(!inputs.empty() && inputs.size() == updates.size(), "there are ", inputs.size(),
          " inputs and ", updates.size(),
          " updates, but there must be equally many, and at least one", Cite(5));
  RETURN_IF_ERROR(CheckSameShape("inputs", inputs, 1));
  RETURN_IF_ERROR(CheckSameShape("updates", updates, 3));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (updates[i].dtype() == inputs[i].dtype()) continue;
    return CheckDtype(absl::StrCat("updates[", i, "]"), updates[i], inputs[i].dtype(), 6);
  }
  return absl::OkStatus();
}

absl::Status CheckDimensionNumbers(const Scatter& op, const Tensor& input, const Tensor& indices,
                                   const Tensor& updates) {
  const ListAttribute window_dims{"update_window_dims", op.update_window_dims};
  const ListAttribute inserted{"inserted_window_dims", op.inserted_window_dims};
  const ListAttribute batching{"input_batching_dims", op.input_batching_dims};
  const ListAttribute index_map{"scatter_dims_to_operand_dims", op.scatter_dims_to_operand_dims};
  const IndexVectors vectors{"scatter_indices", indices, op.index_vector_dim};
  const int rank = input.rank();

  RETURN_IF_ERROR(CheckCoverOperand(window_dims, inserted, batching, rank, 2));
  RETURN_IF_ERROR(vectors.CheckDim(22));
  RETURN_IF_ERROR(CheckUnique(window_dims, {}, 7));
  RETURN_IF_ERROR(CheckSorted(window_dims, 7));
  RETURN_IF_ERROR(CheckAreDims(window_dims, "updates", updates.rank(), 8));
  RETURN_IF_ERROR(CheckUnique(inserted, batching, 9));
  RETURN_IF_ERROR(CheckSorted(inserted, 10));
  RETURN_IF_ERROR(CheckAreDims(inserted, "the input", rank, 11));
  RETURN_IF_ERROR(CheckSorted(batching, 12));
  RETURN_IF_ERROR(CheckAreDims(batching, "the input", rank, 13));
  RETURN_IF_ERROR(
      vectors.CheckBatching({"scatter_indices_batching_dims", op.scatter_indices_batching_dims},
                            batching, input.shape(), 14));
  RETURN_IF_ERROR(vectors.CheckLength(index_map, 19));
  RETURN_IF_ERROR(CheckUnique(index_map, batching, 20));
  RETURN_IF_ERROR(CheckAreDims(index_map, "the input", rank, 21));
  const int64_t updates_rank = vectors.batch_rank() + std::ssize(op.update_window_dims);
  REQUIRE(updates.rank() == updates_rank, "updates has rank ", updates.rank(),
          ", but scatter_indices and update_window_dims need rank ", updates_rank, Cite(4));
  return absl::OkStatus();
}

}  // namespace

absl::Status Scatter::Apply(Frame& frame) const {
  const auto targets = frame[inputs];
  const auto sources = frame[updates];
  RETURN_IF_ERROR(CheckTensors(targets, sources));
  RETURN_IF_ERROR(CheckDimensionNumbers(*this, targets[0], frame[scatter_indices], sources[0]));
  const Addressing addressing = AddressingOf(*this, frame[scatter_indices], sources[0].shape());
  for (int d = 0; d < sources[0].rank(); ++d) {
    const DenseDim& dim = addressing.dims[d];
    const int64_t size = sources[0].shape()[d];
    if (dim.index_dim == kNoDim) {
      REQUIRE(size <= targets[0].shape()[dim.table_dim], "updates dimension ", d, " has size ",
              size, ", but input dimension ", dim.table_dim, " has size ",
              targets[0].shape()[dim.table_dim], Cite(4));
    }
    REQUIRE(size == dim.size, "updates dimension ", d, " has size ", size,
            ", but scatter_indices dimension ", dim.index_dim, " has size ", dim.size, Cite(4));
  }
  RETURN_IF_ERROR(CheckScatterIndices(addressing));
  absl::Status status =
      ScatterInto(frame.destinations(), sources, addressing, update_rule, {}, frame.context());
  if (status.ok() || !update_rule.computation) return status;
  // The engine knows no constraint's number, so a fault of the computation is found again here.
  absl::InlinedVector<Dtype, 8> dtypes;
  for (const Tensor& target : targets) dtypes.push_back(target.dtype());
  RETURN_IF_ERROR(WithCitation(Function::Compile(*update_rule.computation, dtypes).status(), 23));
  return status;
}

}  // namespace tensorops
