#include "core/engines/scatter/destination.h"

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/index/index_walk.h"

namespace tensorops {
namespace {

// Windows that are outside count where clamping puts them, which covers any part that is inside.
absl::StatusOr<Footprint> FootprintOf(const Tensor& table, const Addressing& addressing,
                                      const Context& context) {
  // With no dense tensor to keep in step with, runs are as long as the table allows.
  Addressing by_table = addressing;
  const auto stride_of = [&](const DenseDim& dim) {
    return dim.index_dim == kNoDim ? table.layout().strides[dim.table_dim] : INT64_MAX;
  };
  std::stable_sort(by_table.dims.begin(), by_table.dims.end(),
                   [&](auto& a, auto& b) { return stride_of(a) > stride_of(b); });
  Dims strides;
  for (const DenseDim& dim : by_table.dims) {
    strides.push_back(dim.index_dim == kNoDim ? stride_of(dim) : 0);
  }
  IndexSpace space = IndexSpace::Of(by_table, table.layout(), strides);
  space.marks_outside = false;

  const int64_t size = table.element_size();
  const int64_t runs = PositionCount(space.axes);
  const int64_t run_bytes = space.run_length * size;
  const int64_t buffer_bytes = table.buffer()->size();
  const bool whole = runs > 1 && SaturatingProduct(runs, run_bytes + 8) >= buffer_bytes;
  ASSIGN_OR_RETURN(Tensor starts,
                   Tensor::Allocate({Dtype::kI64, {whole ? 1 : runs}}, *context.allocator));
  const Footprint footprint{starts, whole ? buffer_bytes : run_bytes};
  if (context.dry_run) return footprint;
  const absl::Span<int64_t> offsets = starts.span<int64_t>();
  if (whole) {
    offsets[0] = 0;
    return footprint;
  }
  const IndexWalk walk(std::move(space));
  const auto list = [&, origin = table.layout().offset](const IndexBatch& batch) {
    for (int64_t i = 0; i < batch.count; ++i) {
      offsets[batch.position + i] = (origin + batch.table[i]) * size;
    }
  };
  RETURN_IF_ERROR(context.ParallelFor(walk.units(), walk.unit_positions() * 16,
                                      [&](Range units, int) { walk.ForEachBatch(units, list); }));
  return footprint;
}

}  // namespace

absl::Status Destination::NotifyBeforeWrite(const Addressing& addressing,
                                            const Context& context) const {
  if (!before_write) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Footprint footprint, FootprintOf(tensor, addressing, context));
  return before_write(footprint);
}

absl::Status Destination::Assign(const Tensor& source, const Context& context) const {
  if (tensor.element_count() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(NotifyBeforeWrite(Addressing::OfWindow(tensor.shape()), context));
  return CopyInto(tensor, source, shared ? context.Uninterrupted() : context);
}

}  // namespace tensorops
