// Applies a computation to tensors that broadcast together.
#include <algorithm>

#include "core/engines/map/mapper.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {
namespace {

// Shapes line up at their last dimensions, and a size of 1 gives way to any other.
absl::StatusOr<Dims> BroadcastShape(absl::Span<const Tensor> tensors) {
  Dims shape(std::ranges::max(tensors, {}, &Tensor::rank).rank(), 1);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Dims before = shape;
    int64_t* size = shape.data() + (shape.size() - tensors[i].rank());
    for (const int64_t own : tensors[i].shape()) {
      REQUIRE(own == 1 || *size == 1 || own == *size, "operands[", i, "] has shape ",
              ToString(tensors[i].shape()), ", which does not broadcast with ", ToString(before));
      if (own != 1) *size = own;
      ++size;
    }
  }
  return shape;
}

absl::StatusOr<Destination> DestinationFor(const Frame& frame, size_t r, const TensorType& type) {
  const Destination* const operand = frame.Overwritable(r);
  if (operand != nullptr && operand->tensor.type() == type) return *operand;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, *frame.context().allocator));
  return Destination(std::move(tensor));
}

absl::Status MapInto(absl::Span<const Destination> targets, Function&& function,
                     absl::Span<const Tensor> sources, const Context& context) {
  const Tensor& first = sources.front();
  const int64_t count = first.element_count();
  int64_t read = 0;
  int64_t written = 0;
  for (const Tensor& source : sources) read += source.element_size();
  for (const Destination& target : targets) written += target.tensor.element_size();
  // An operand that is written over is in the cache already.
  const bool streams =
      context.ShouldBypassCache(SaturatingProduct(count, written),
                                SaturatingProduct(count, read)) &&
      std::ranges::none_of(targets, [&](const Destination& target) {
        return std::ranges::contains(sources, target.tensor.buffer(), &Tensor::buffer);
      });
  // Threads take groups of kCacheLine elements, so that no two write to one line.
  const int64_t groups = CeilDiv(count, kCacheLine);
  const int64_t work = kCacheLine * (read + std::max(written, function.work()));
  const absl::StatusOr<Mapper> mapper = Mapper::Create(
      std::move(function), sources, context.Parallelism(groups, work), context, streams);
  RETURN_IF_ERROR(mapper.status());
  for (const Destination& target : targets) {
    if (!target.before_write) continue;
    RETURN_IF_ERROR(target.NotifyBeforeWrite(Addressing::OfWindow(first.shape()), context));
  }
  const auto run = [&](Range part, int worker) {
    const Range positions = {part.begin * kCacheLine,
                             part.end < groups ? part.end * kCacheLine : count};
    absl::InlinedVector<std::byte*, 2> starts;
    for (const Destination& target : targets) {
      starts.push_back(target.tensor.data() + positions.begin * target.tensor.element_size());
    }
    mapper->Run(positions, starts, worker);
  };
  const bool shared = std::ranges::any_of(targets, &Destination::shared);
  if (shared) return context.Uninterrupted().ParallelFor(groups, work, run);
  return context.ParallelFor(groups, work, run);
}

}  // namespace

absl::Status Map::Apply(Frame& frame) const {
  REQUIRE(!operands.empty(), "operands is empty, but must name at least one tensor");
  REQUIRE(computation, "computation is not given");
  absl::InlinedVector<Tensor, 2> sources = frame[operands];
  ASSIGN_OR_RETURN(const Dims shape, BroadcastShape(sources));
  absl::InlinedVector<Dtype, 4> dtypes;
  for (const Tensor& source : sources) dtypes.push_back(source.dtype());
  absl::StatusOr<Function> function = Function::CompileMap(*computation, dtypes);
  RETURN_IF_ERROR(function.status());
  absl::InlinedVector<Destination, 1> targets;
  for (size_t r = 0; r < function->result_count(); ++r) {
    ASSIGN_OR_RETURN(Destination target,
                     DestinationFor(frame, r, {function->result_dtype(r), shape}));
    targets.push_back(std::move(target));
  }
  for (Tensor& source : sources) {
    if (source.shape() == shape) continue;
    ASSIGN_OR_RETURN(source, Broadcast("operands", source, shape));
  }
  if (ElementCount(shape) > 0) {
    RETURN_IF_ERROR(MapInto(targets, *std::move(function), sources, frame.context()));
  }
  for (Destination& target : targets) RETURN_IF_ERROR(frame.Return(std::move(target.tensor)));
  return absl::OkStatus();
}

}  // namespace tensorops
