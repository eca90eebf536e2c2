#include "core/engines/map/mapper.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/move.h"

namespace tensorops {

Mapper::Source::Source(const Tensor& operand, const Context& context)
    : tensor(operand),
      is_contiguous(operand.layout().IsContiguous()),
      is_cold(is_contiguous && context.IsColdInOrder(operand)) {
  if (is_contiguous) return;
  for (int d = 0; d < operand.rank(); ++d) {
    AppendAxis(outer, {operand.shape()[d], {operand.byte_stride(d)}});
  }
  row = PopAxis(outer);
  line = PopAxis(outer);
}

void Mapper::Source::Load(Range positions, std::byte* target) const {
  const int64_t size = tensor.element_size();
  while (positions.size() > 0) {
    const int64_t column = positions.begin % row.size;
    const int64_t rows_before = positions.begin / row.size;
    const int64_t in_line = rows_before % line.size;
    std::byte* const first = tensor.data() + Cursor(outer, rows_before / line.size).offsets()[0] +
                             in_line * line.strides[0] + column * row.strides[0];
    const int64_t length = std::min(positions.size(), row.size - column);
    const int64_t rows =
        length < row.size ? 1 : std::min(positions.size() / row.size, line.size - in_line);
    if (row.strides[0] == size) {
      MoveRuns({target, length * size}, {first, line.strides[0]}, rows, length * size);
    } else {
      MoveLines({target, size}, {first, row.strides[0]}, length, size,
                {rows, length * size, line.strides[0]});
    }
    positions.begin += rows * length;
    target += rows * length * size;
  }
}

absl::StatusOr<Mapper> Mapper::Create(Function&& function, absl::Span<const Tensor> operands,
                                      int workers, const Context& context, bool streams) {
  // Prefetches come in a burst for each register's worth, and a long burst would stall.
  constexpr int64_t kBurstBytes = 1024;
  absl::StatusOr<Mapper> mapper(absl::in_place);
  int64_t elements = operands.front().element_count();
  for (const Tensor& operand : operands) {
    if (!mapper->sources_.emplace_back(operand, context).is_cold) continue;
    elements = std::min(elements, kBurstBytes / operand.element_size());
  }
  function.FitLanes(elements);
  absl::StatusOr<Scratch> registers = function.AllocateRegisters(workers, context);
  if (registers.ok()) {
    mapper->function_ = std::move(function);
    mapper->registers_ = *std::move(registers);
    mapper->streams_ = streams;
  } else {
    mapper = std::move(registers).status();
  }
  return mapper;
}

void Mapper::Run(Range positions, absl::Span<std::byte* const> targets, int worker) const {
  constexpr int64_t kPrefetchDistance = 4096;
  std::array<PrefetchStream, 4> ahead;
  std::byte* const registers = registers_[worker];
  for (int64_t done = 0; done < positions.size(); done += function_.lanes()) {
    const int64_t count = std::min(function_.lanes(), positions.size() - done);
    const int64_t first = positions.begin + done;
    size_t prefetched = 0;
    for (size_t i = 0; i < sources_.size(); ++i) {
      const Source& source = sources_[i];
      std::byte*& argument = Function::Argument(registers, i);
      if (source.is_contiguous) {
        argument = source.tensor.data() + first * source.tensor.element_size();
        if (source.is_cold && prefetched < ahead.size()) {
          ahead[prefetched++] = {argument + kPrefetchDistance, source.tensor.element_size()};
        }
      } else if (done == 0 || !source.is_constant()) {
        source.Load({first, first + count}, argument);
      }
    }
    const auto size_of = [&](size_t r) { return SizeOf(function_.result_dtype(r)); };
    // Only the last instruction may write to its target, which may be an operand of the others.
    for (size_t r = 0; r < targets.size() && !streams_; ++r) {
      if (function_.IsComputedLast(r))
        function_.Result(registers, r) = targets[r] + done * size_of(r);
    }
    function_.Evaluate(registers, count, {ahead.data(), prefetched});
    for (size_t r = 0; r < targets.size(); ++r) {
      std::byte* const target = targets[r] + done * size_of(r);
      std::byte* const result = function_.Result(registers, r);
      if (result != target)
        MoveRuns({.base = target, .cold = streams_}, {result}, 1, count * size_of(r));
    }
  }
}

}  // namespace tensorops
