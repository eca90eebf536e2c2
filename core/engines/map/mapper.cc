#include "core/engines/map/mapper.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/move.h"

namespace tensorops {

Mapper::Source::Source(const Tensor& operand) : tensor(operand) {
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

absl::StatusOr<Mapper> Mapper::Create(Function function, absl::Span<const Tensor> operands,
                                      int workers, const Context& context) {
  Mapper mapper;
  ASSIGN_OR_RETURN(mapper.registers_, function.AllocateRegisters(workers, context));
  mapper.function_ = std::move(function);
  for (const Tensor& operand : operands) mapper.sources_.emplace_back(operand);
  return mapper;
}

void Mapper::Run(Range positions, absl::Span<std::byte* const> targets, int worker) const {
  std::byte* const registers = registers_[worker];
  for (int64_t done = 0; done < positions.size(); done += Function::kLanes) {
    const int64_t count = std::min(Function::kLanes, positions.size() - done);
    const Range lanes = {positions.begin + done, positions.begin + done + count};
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (done > 0 && sources_[i].is_constant()) continue;
      sources_[i].Load(lanes, function_.Argument(registers, i));
    }
    function_.Evaluate(registers, count);
    for (size_t r = 0; r < targets.size(); ++r) {
      const int64_t size = SizeOf(function_.result_dtype(r));
      std::memcpy(targets[r] + done * size, function_.Result(registers, r), count * size);
    }
  }
}

}  // namespace tensorops
