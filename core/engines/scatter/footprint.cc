#include "core/engines/scatter/footprint.h"

#include "core/base/status.h"
#include "core/engines/index/index_walk.h"
#include "core/engines/vector/move.h"

namespace tensorops {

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
  Footprint footprint{starts, whole ? buffer_bytes : run_bytes};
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

absl::StatusOr<BufferPtr> ReadFootprint(const Footprint& footprint, const Buffer& buffer,
                                        const Context& context) {
  ASSIGN_OR_RETURN(BufferPtr runs, context.allocator->Allocate(footprint.byte_size()));
  const auto read = [&](Range range, int /*worker*/) {
    const Runs to{runs->data(), footprint.run_bytes};
    const Runs from{buffer.data(), 1, footprint.offsets().data(), /*cold=*/true};
    MoveRuns(to.From(range.begin), from.From(range.begin), range.size(), footprint.run_bytes);
  };
  RETURN_IF_ERROR(context.ParallelFor(footprint.starts.element_count(),
                                      footprint.run_bytes + kCacheLine, read));
  return runs;
}

void WriteFootprint(const Footprint& footprint, const std::byte* runs, const Buffer& buffer) {
  MoveRuns({buffer.data(), 1, footprint.offsets().data(), /*cold=*/true},
           {const_cast<std::byte*>(runs), footprint.run_bytes}, footprint.starts.element_count(),
           footprint.run_bytes);
}

}  // namespace tensorops
