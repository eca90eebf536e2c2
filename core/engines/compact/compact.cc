#include "core/engines/compact/compact.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/gather/gather.h"
#include "core/engines/vector/index.h"
#include "core/engines/vector/move.h"

namespace tensorops {
namespace {

constexpr int64_t kBlock = 2048;

// A mask cut into chunks, with the position in the result at which each chunk's elements start.
class CountedMask {
 public:
  static absl::StatusOr<CountedMask> Of(const Tensor& mask, const Context& context) {
    CountedMask counted;
    ASSIGN_OR_RETURN(counted.mask_, Contiguous(mask, context));
    const int64_t chunks = std::clamp<int64_t>(mask.element_count() * 8 / context.tuning.task_bytes,
                                               1, std::max<int64_t>(mask.element_count(), 1));
    counted.starts_.resize(std::min<int64_t>(chunks, 64 * context.threads->threads()) + 1);
    RETURN_IF_ERROR(context.RunTasks(
        counted.chunks(),
        [&](int64_t chunk, int /*worker*/) {
          const Range part = counted.Chunk(chunk);
          counted.starts_[chunk + 1] = CountNonZero(counted.flags() + part.begin, part.size());
        },
        mask.element_count()));
    std::partial_sum(counted.starts_.begin(), counted.starts_.end(), counted.starts_.begin());
    return counted;
  }

  int64_t kept() const { return starts_.back(); }

  // For each block of the mask, compresses the elements that source(first, count, storage) gives
  // and passes them to sink(place in the result, elements, count).
  absl::Status Compact(int64_t width,
                       absl::FunctionRef<const std::byte*(int64_t, int64_t, int64_t*)> source,
                       absl::FunctionRef<void(int64_t, int64_t*, int64_t)> sink,
                       const Context& context) const {
    if (kept() == 0) return absl::OkStatus();
    return context.RunTasks(
        chunks(),
        [&](int64_t chunk, int /*worker*/) {
          alignas(kCacheLine) int64_t stage[kBlock];
          const Range part = Chunk(chunk);
          int64_t place = starts_[chunk];
          for (int64_t first = part.begin; place < starts_[chunk + 1]; first += kBlock) {
            const int64_t count = std::min(kBlock, part.end - first);
            const int64_t found = Compress(AsBytes(stage), source(first, count, stage),
                                           flags() + first, count, width);
            if (found > 0) sink(place, stage, found);
            place += found;
          }
        },
        SaturatingProduct(mask_.element_count(), 4 + width));
  }

 private:
  int64_t chunks() const { return static_cast<int64_t>(starts_.size()) - 1; }
  Range Chunk(int64_t chunk) const { return Range::Part(mask_.element_count(), chunk, chunks()); }
  const uint8_t* flags() const { return mask_.span<const uint8_t>().data(); }

  Tensor mask_;
  absl::InlinedVector<int64_t, 8> starts_;
};

// Turns up to kBlock row-major positions in `shape` into coordinates. Overwrites `positions`.
void Unravel(int64_t* coordinates, int64_t* positions, int64_t count, DimSpan shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  alignas(kCacheLine) int64_t spare[kBlock];
  int64_t* quotients = spare;
  for (int64_t d = rank - 1; d > 0; --d, std::swap(positions, quotients)) {
    const int64_t size = shape[d];
    DivideAll(quotients, positions, size, count);
    for (int64_t i = 0; i < count; ++i)
      coordinates[i * rank + d] = positions[i] - quotients[i] * size;
  }
  for (int64_t i = 0; i < count; ++i) coordinates[i * rank] = positions[i];
}

}  // namespace

absl::StatusOr<Tensor> NonZeroCoordinates(const Tensor& mask, const Context& context) {
  ASSIGN_OR_RETURN(const CountedMask counted, CountedMask::Of(mask, context));
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate({Dtype::kI64, {counted.kept(), mask.rank()}},
                                                   *context.allocator));
  if (mask.rank() == 0) return result;
  const auto positions = [](int64_t first, int64_t count, int64_t* storage) {
    Iota(storage, first, 1, count);
    return AsBytes(storage);
  };
  const auto write = [&](int64_t place, int64_t* kept, int64_t count) {
    int64_t* const to = result.span<int64_t>().data() + place * mask.rank();
    if (mask.rank() > 1) return Unravel(to, kept, count, mask.shape());
    std::copy_n(kept, count, to);
  };
  RETURN_IF_ERROR(counted.Compact(sizeof(int64_t), positions, write, context));
  return result;
}

absl::StatusOr<Addressing> AtNonZeros(DimSpan table_shape, const Tensor& mask, int axis,
                                      const Context& context) {
  Addressing addressing{.vector_dim = 1,
                        .index_map = Dims(mask.rank()),
                        .rule = {.out_of_bounds = OutOfBounds::kClamp}};
  ASSIGN_OR_RETURN(addressing.indices, NonZeroCoordinates(mask, context));
  std::ranges::iota(addressing.index_map, axis);
  addressing.AddWindowDims(table_shape, 0, axis);
  addressing.AddIndexDims();
  addressing.AddWindowDims(table_shape, axis + mask.rank(), static_cast<int>(table_shape.size()));
  return addressing;
}

absl::StatusOr<Tensor> FilterBy(const Tensor& operand, const Tensor& mask, int axis,
                                const Context& context) {
  const int64_t size = operand.element_size();
  const int end = axis + mask.rank();
  Dims shape = operand.shape();
  shape.erase(shape.begin() + axis, shape.begin() + end);
  shape.insert(shape.begin() + axis, mask.element_count());

  if (operand.layout().IsContiguous() && operand.element_count() == mask.element_count() &&
      size <= static_cast<int64_t>(sizeof(int64_t))) {
    ASSIGN_OR_RETURN(const CountedMask counted, CountedMask::Of(mask, context));
    shape[axis] = counted.kept();
    ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate({operand.dtype(), shape}, *context.allocator));
    if (result.element_count() == 0) return result;
    const Runs to{result.data(), size, nullptr,
                  context.ShouldBypassCache(result.byte_size(), operand.byte_size())};
    RETURN_IF_ERROR(counted.Compact(
        size, [&](int64_t first, int64_t, int64_t*) { return operand.data() + first * size; },
        [&](int64_t place, int64_t* kept, int64_t count) {
          MoveRuns(to.From(place), {AsBytes(kept), size}, count, size);
        },
        context));
    return result;
  }

  // Other operands go through a gather. If the masked dimensions can be viewed as one, it needs a
  // single index for each slice in place of a vector of coordinates.
  const std::optional<Layout> joined = operand.layout().Reshaped(shape);
  const std::optional<Layout> flat_mask = mask.layout().Reshaped({mask.element_count()});
  const bool by_position = joined && flat_mask;
  const Tensor table = by_position ? operand.View(*joined) : operand;
  ASSIGN_OR_RETURN(
      const Addressing addressing,
      AtNonZeros(table.shape(), by_position ? mask.View(*flat_mask) : mask, axis, context));
  return GatherFrom(table, addressing, {}, context);
}

}  // namespace tensorops
