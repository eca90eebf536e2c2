#include "core/kernels/index_walk.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/kernels/vector/move.h"
#include "core/tensor/status.h"

namespace tensorops {
namespace {

constexpr int64_t kLargestUnit = 64;
constexpr int64_t kElementsBetweenPolls = 1 << 20;

// The spacing of an operand's positions, if it is even throughout.
std::optional<int64_t> EvenStep(absl::Span<const Axis> axes, int operand) {
  Axes merged;
  for (const Axis& axis : axes) AppendAxis(merged, {axis.size, {axis.strides[operand]}});
  if (merged.size() > 1) return std::nullopt;
  return PopAxis(merged).strides[0];
}

}  // namespace

Batch BatchStorage::Keep(const Batch& batch, const uint8_t* mask) {
  const auto compress = [&](int64_t* to, const int64_t* from) {
    return Compress(AsBytes(to), reinterpret_cast<const std::byte*>(from), mask, batch.count,
                    sizeof(int64_t));
  };
  if (batch.dense == nullptr) Iota(dense, batch.dense_origin, batch.dense_step, batch.count);
  compress(dense, batch.dense != nullptr ? batch.dense : dense);
  return {.count = compress(table, batch.table),
          .length = batch.length,
          .table = table,
          .dense = dense,
          .next_indices = batch.next_indices};
}

struct IndexWalk::Buffers : BatchStorage {
  alignas(kCacheLine) uint8_t inside[kBatchSize];
};

IndexWalk::IndexWalk(IndexSpace space)
    : space_(std::move(space)), outer_(space_.axes), nothing_fits_(space_.NothingFits()) {
  dense_is_linear_ = EvenStep(space_.axes, kDense).has_value();
  line_ = PopAxis(outer_);
  while (!outer_.empty() && line_.size <= kLargestUnit / unit_positions_) {
    unit_positions_ *= line_.size;
    line_ = PopAxis(outer_);
  }
  const absl::Span<const Axis> inner = absl::MakeConstSpan(space_.axes).subspan(outer_.size());
  for (const int operand : {kTable, kDense, kIndex}) {
    if (const std::optional<int64_t> step = EvenStep(inner, operand)) {
      steps_[operand] = *step;
      continue;
    }
    std::vector<int64_t>& pattern = patterns_[operand];
    pattern.resize(std::min(line_.size, kBatchSize / unit_positions_) * unit_positions_);
    Cursor cursor(inner);
    for (int64_t i = 0; i < unit_positions_; ++i, cursor.Next()) {
      pattern[i] = cursor.offsets()[operand];
    }
    for (size_t i = unit_positions_; i < pattern.size(); ++i) {
      pattern[i] = pattern[i - unit_positions_] + line_.strides[operand];
    }
  }
}

void IndexWalk::ForEachBatch(Range units, absl::FunctionRef<void(const Batch&)> visit) const {
  if (units.size() <= 0) return;
  Buffers buffers;
  Cursor cursor(outer_, units.begin / line_.size);
  int64_t along = units.begin % line_.size;
  for (int64_t unit = units.begin; unit < units.end;) {
    Batch batch{.length = space_.run_length,
                .table = buffers.table,
                .dense = dense_is_linear_ ? nullptr : buffers.dense,
                .dense_step = steps_[kDense],
                .position = unit * unit_positions_};
    const int64_t end = std::min(units.end, unit + kBatchSize / unit_positions_);
    while (unit < end) {
      const int64_t taken = std::min(end - unit, line_.size - along);
      const int64_t count = taken * unit_positions_;
      Offsets start = space_.origin;
      for (size_t k = 0; k < start.size(); ++k) {
        start[k] += cursor.offsets()[k] + along * line_.strides[k];
      }
      if (batch.count == 0) batch.dense_origin = start[kDense];
      if (Decode(start, count, buffers, batch.count)) {
        if (batch.inside == nullptr) std::fill_n(buffers.inside, kBatchSize, 1);
        batch.inside = buffers.inside;
        MarkInside(start[kIndex], unit * unit_positions_, count, buffers, batch.count);
      }
      batch.count += count;
      if (steps_[kIndex] > 0 && steps_[kIndex] < kCacheLine && unit + taken < units.end) {
        batch.next_indices = {space_.indices + start[kIndex] + count * steps_[kIndex],
                              static_cast<size_t>(batch.count * steps_[kIndex])};
      }
      unit += taken;
      if ((along += taken) == line_.size) along = 0, cursor.Next();
    }
    visit(batch);
  }
}

absl::Status IndexWalk::Traverse(Range units, const Context& context,
                                 absl::FunctionRef<void(const Batch&)> visit) const {
  const int64_t stride = CeilDiv(kElementsBetweenPolls, unit_positions_ * space_.run_length);
  for (int64_t unit = units.begin; unit < units.end; unit += stride) {
    if (unit > units.begin) RETURN_IF_ERROR(context.CheckInterrupt());
    ForEachBatch({unit, std::min(units.end, unit + stride)}, visit);
  }
  return absl::OkStatus();
}

bool IndexWalk::Decode(const Offsets& start, int64_t count, Buffers& buffers, int64_t at) const {
  if (!dense_is_linear_) Spread(kDense, start[kDense], count, buffers.dense + at);
  int64_t* const table = buffers.table + at;
  int64_t base = start[kTable];
  const int64_t* from = patterns_[kTable].empty() ? nullptr : patterns_[kTable].data();
  if (space_.components.empty() || steps_[kTable] != 0) {
    Spread(kTable, std::exchange(base, 0), count, table);
    from = table;
  }
  bool outside = nothing_fits_;
  for (const IndexComponent& component : space_.components) {
    outside |=
        AddOffsets(table, std::exchange(base, 0), std::exchange(from, table), space_.index_dtype,
                   IndicesOf(component, start[kIndex]), component.scale, count);
  }
  for (int64_t i = 0; !space_.unravel.empty() && i < count; ++i) {
    int64_t position = std::exchange(table[i], 0);
    for (auto axis = space_.unravel.rbegin(); axis != space_.unravel.rend(); ++axis) {
      table[i] += position % axis->size * axis->strides[kTable];
      position /= axis->size;
    }
  }
  return outside && space_.marks_outside;
}

void IndexWalk::Spread(int operand, int64_t start, int64_t count, int64_t* offsets) const {
  const std::vector<int64_t>& pattern = patterns_[operand];
  if (pattern.empty()) return Iota(offsets, start, steps_[operand], count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = start + pattern[i];
}

Runs IndexWalk::IndicesOf(const IndexComponent& component, int64_t start) const {
  std::byte* const first = space_.indices + start + component.byte_offset;
  if (patterns_[kIndex].empty()) return {first, steps_[kIndex]};
  return {first, 1, patterns_[kIndex].data()};
}

void IndexWalk::MarkInside(int64_t start, int64_t position, int64_t count, Buffers& buffers,
                           int64_t at) const {
  uint8_t* const inside = buffers.inside + at;
  for (size_t k = 0; k < space_.components.size(); ++k) {
    const IndexComponent component = space_.components[k];
    int64_t values[kBatchSize];
    LoadIndices(values, space_.index_dtype, IndicesOf(component, start), count);
    const auto window = std::find_if(space_.axes.begin(), space_.axes.end(), [&](const Axis& axis) {
      return space_.clips && axis.kind == kMoved + static_cast<int>(k);
    });
    if (window == space_.axes.end()) {
      for (int64_t i = 0; i < count; ++i) inside[i] &= component.Admits(values[i]) ? 1 : 0;
      continue;
    }
    // Each element of a clipped window is tested, and moved back from where clamping put it.
    const int64_t inner =
        PositionCount({window + 1, static_cast<size_t>(space_.axes.end() - window - 1)});
    for (int64_t i = 0; i < count; ++i) {
      if (component.Admits(values[i])) continue;
      const int64_t index = component.scale.Wrapped(values[i]);
      const int64_t along = (position + i) / inner % window->size;
      if (index < -along || index >= component.size - along) {
        inside[i] = 0;
      } else {
        const int64_t clamped = std::clamp<int64_t>(index, 0, component.scale.limit);
        buffers.table[at + i] += (index - clamped) * component.scale.stride;
      }
    }
  }
}

}  // namespace tensorops
