#include "core/engines/scatter/footprint.h"

#include "core/base/status.h"
#include "core/engines/vector/move.h"

namespace tensorops {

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
