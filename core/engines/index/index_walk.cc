#include "core/engines/index/index_walk.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/move.h"

namespace tensorops {
namespace {

constexpr int64_t kLargestUnit = 256;
constexpr int64_t kElementsBetweenPolls = 1 << 20;

// Returns the step between an operand's consecutive positions, if it is the same throughout.
std::optional<int64_t> EvenStep(absl::Span<const Axis> axes, int operand) {
  if (axes.empty()) return 0;
  for (size_t d = 1; d < axes.size(); ++d) {
    if (axes[d - 1].strides[operand] != axes[d].strides[operand] * axes[d].size)
      return std::nullopt;
  }
  return axes.back().strides[operand];
}

}  // namespace

IndexBatch IndexBatchStorage::Keep(const IndexBatch& batch, const uint8_t* mask) {
  const auto compress = [&](int64_t* to, const int64_t* from) {
    return Compress(AsBytes(to), reinterpret_cast<const std::byte*>(from), mask, batch.count,
                    sizeof(int64_t));
  };
  if (CountNonZero(mask, batch.count) == batch.count) {
    IndexBatch all = batch;
    all.inside = nullptr;
    return all;
  }
  if (batch.dense == nullptr) Iota(dense, batch.dense_origin, batch.dense_step, batch.count);
  compress(dense, batch.dense != nullptr ? batch.dense : dense);
  const int64_t count = compress(table, batch.table);
  return {.count = count,
          .length = batch.length,
          .table = table,
          .dense = dense,
          .next_indices = {batch.next_indices.data, CeilDiv(batch.next_indices.step * batch.count,
                                                            std::max<int64_t>(count, 1))}};
}

struct IndexWalk::Buffers : IndexBatchStorage {
  alignas(kCacheLine) uint8_t inside[kBatchSize];
  bool clamps = false;  // Some index has needed wrapping or clamping, so more are likely to.
};

IndexWalk::IndexWalk(IndexSpace&& space)
    : space_(std::move(space)), nothing_fits_(space_.NothingFits()) {
  const absl::Span<const Axis> axes = space_.axes;
  if (axes.empty()) return;
  outer_count_ = axes.size() - 1;
  for (line_ = axes.back(); outer_count_ > 0 && line_.size <= kLargestUnit / unit_positions_;) {
    unit_positions_ *= line_.size;
    line_ = axes[--outer_count_];
  }
  units_ = PositionCount(outer()) * line_.size;
  dense_is_linear_ = EvenStep(axes, kDense).has_value();
  steps_ = line_.strides;
  if (unit_positions_ == 1) {
    if (steps_[kIndex] == 0) index_reuse_ = IndexReuse::kOnePerLine;
    return;
  }
  batch_units_ = kBatchSize / unit_positions_;
  const bool unit_has_one_index = EvenStep(axes.subspan(outer_count_ + 1), kIndex) == 0;
  if (line_.strides[kIndex] == 0) index_reuse_ = IndexReuse::kFirstUnit;
  if (unit_has_one_index)
    index_reuse_ = line_.strides[kIndex] == 0 ? IndexReuse::kOnePerLine : IndexReuse::kOnePerUnit;
  for (const int operand : {kTable, kDense, kIndex}) {
    const std::optional<int64_t> step = EvenStep(axes.subspan(outer_count_), operand);
    steps_[operand] = step.value_or(0);
    if (!step || (operand == kTable && index_reuse_ == IndexReuse::kOnePerUnit))
      MakePattern(operand);
  }
}

void IndexWalk::MakePattern(int operand) {
  const int64_t size = std::min(line_.size, batch_units_) * unit_positions_;
  patterns_[operand] = std::make_unique_for_overwrite<int64_t[]>(size + kBatchSlack);
  int64_t* const pattern = patterns_[operand].get();
  std::fill_n(pattern + size, kBatchSlack, 0);
  pattern[0] = 0;
  int64_t period = 1;
  for (size_t d = space_.axes.size(); d-- > outer_count_;) {
    const Axis& axis = space_.axes[d];
    const int64_t count = d == outer_count_ ? size : period * axis.size;
    Repeat(pattern, std::exchange(period, count), axis.strides[operand], count);
  }
}

void IndexWalk::ForEachBatch(Range units, absl::FunctionRef<void(const IndexBatch&)> visit) const {
  if (units.size() <= 0) return;
  Buffers buffers;
  const int64_t lines_before = units.begin < line_.size ? 0 : units.begin / line_.size;
  Cursor cursor(outer(), lines_before);
  int64_t along = units.begin - lines_before * line_.size;
  for (int64_t unit = units.begin; unit < units.end;) {
    IndexBatch batch{.length = space_.run_length,
                     .table = buffers.table,
                     .dense = dense_is_linear_ ? nullptr : buffers.dense,
                     .dense_step = steps_[kDense],
                     .position = unit * unit_positions_};
    const int64_t end = std::min(units.end, unit + batch_units_);
    while (unit < end) {
      const int64_t taken = std::min(end - unit, line_.size - along);
      const int64_t count = taken * unit_positions_;
      Offsets start = space_.origin;
      for (size_t k = 0; k < start.size(); ++k) {
        start[k] += cursor.offsets()[k] + along * line_.strides[k];
      }
      if (batch.count == 0) batch.dense_origin = start[kDense];
      if (Decode(start, taken, buffers, batch.count)) {
        if (batch.inside == nullptr) std::fill_n(buffers.inside, kBatchSize, 1);
        batch.inside = buffers.inside;
        MarkInside(start[kIndex], unit * unit_positions_, count, buffers, batch.count);
      }
      batch.count += count;
      if (space_.index_bytes > Tuning().cache_bytes / 2 && steps_[kIndex] > 0 &&
          steps_[kIndex] < kCacheLine && unit + taken < units.end) {
        batch.next_indices = {space_.indices + start[kIndex] + count * steps_[kIndex],
                              steps_[kIndex]};
      }
      unit += taken;
      if ((along += taken) == line_.size) along = 0, cursor.Next();
    }
    visit(batch);
  }
}

absl::Status IndexWalk::Traverse(Range units, const Context& context,
                                 absl::FunctionRef<void(const IndexBatch&)> visit) const {
  const int64_t stride = !context.interrupt
                             ? units.size()
                             : CeilDiv(kElementsBetweenPolls, unit_positions_ * space_.run_length);
  for (int64_t unit = units.begin; unit < units.end; unit += stride) {
    if (unit > units.begin) RETURN_IF_ERROR(context.CheckInterrupt());
    ForEachBatch({unit, std::min(units.end, unit + stride)}, visit);
  }
  return absl::OkStatus();
}

bool IndexWalk::Decode(const Offsets& start, int64_t units, Buffers& buffers, int64_t at) const {
  const int64_t count = units * unit_positions_;
  if (!dense_is_linear_) WriteOffsets(kDense, start[kDense], count, buffers.dense + at);
  int64_t* const table = buffers.table + at;
  buffers.clamps = buffers.clamps || DecodeTable(start, units, /*clamps=*/false, table);
  const bool outside =
      (buffers.clamps && DecodeTable(start, units, /*clamps=*/true, table)) || nothing_fits_;
  for (int64_t i = 0; !space_.unravel.empty() && i < count; ++i) {
    int64_t position = std::exchange(table[i], 0);
    for (auto axis = space_.unravel.rbegin(); axis != space_.unravel.rend(); ++axis) {
      table[i] += position % axis->size * axis->strides[kTable];
      position /= axis->size;
    }
  }
  return outside && space_.marks_outside;
}

// Writes the table offsets of `units` along a line. With `clamps`, returns whether any index was
// clamped. Without, it takes a faster path, and returns true if an index needs wrapping or
// clamping: the caller must then repeat the call with `clamps`.
bool IndexWalk::DecodeTable(const Offsets& start, int64_t units, bool clamps,
                            int64_t* table) const {
  bool moved = false;
  const auto add_components = [&](int64_t* offsets, int64_t base, const int64_t* from,
                                  const Runs& indices, int64_t count) {
    for (const IndexComponent& component : space_.components) {
      moved |= (clamps ? AddOffsets : AddOffsetsUnclamped)(
          offsets, std::exchange(base, 0), std::exchange(from, offsets), space_.index_dtype,
          indices.From(0, component.byte_offset), component.scale, count);
      if (moved && !clamps) return false;
    }
    return true;
  };
  const int64_t count = units * unit_positions_;
  const int64_t* const pattern = patterns_[kTable].get();
  const Runs unit_indices{space_.indices + start[kIndex], line_.strides[kIndex]};
  if (index_reuse_ == IndexReuse::kOnePerLine || space_.components.empty()) {
    int64_t first = start[kTable];
    if (add_components(&first, first, nullptr, unit_indices, 1))
      WriteOffsets(kTable, first, count, table);
  } else if (index_reuse_ == IndexReuse::kOnePerUnit) {
    int64_t firsts[kBatchSize];
    if (add_components(firsts, start[kTable], nullptr, unit_indices, units))
      Expand(table, firsts, pattern, unit_positions_, count);
  } else {
    const int64_t read = index_reuse_ == IndexReuse::kFirstUnit ? unit_positions_ : count;
    if (steps_[kTable] != 0) WriteOffsets(kTable, 0, read, table);
    if (add_components(table, start[kTable], steps_[kTable] != 0 ? table : pattern,
                       IndicesAt(start[kIndex]), read) &&
        read < count) {
      Repeat(table, read, line_.strides[kTable], count);
    }
  }
  return moved;
}

void IndexWalk::WriteOffsets(int operand, int64_t start, int64_t count, int64_t* offsets) const {
  if (patterns_[operand] == nullptr) return Iota(offsets, start, steps_[operand], count);
  Shift(offsets, patterns_[operand].get(), start, count);
}

Runs IndexWalk::IndicesAt(int64_t start) const {
  if (patterns_[kIndex] == nullptr) return {space_.indices + start, steps_[kIndex]};
  return {space_.indices + start, 1, patterns_[kIndex].get()};
}

void IndexWalk::MarkInside(int64_t start, int64_t position, int64_t count, Buffers& buffers,
                           int64_t at) const {
  uint8_t* const inside = buffers.inside + at;
  for (size_t k = 0; k < space_.components.size(); ++k) {
    const IndexComponent component = space_.components[k];
    int64_t values[kBatchSize];
    LoadIndices(values, space_.index_dtype, IndicesAt(start + component.byte_offset), count);
    const auto window = std::find_if(space_.axes.begin(), space_.axes.end(), [&](const Axis& axis) {
      return space_.clips && axis.kind == kWindowAxis + static_cast<int>(k);
    });
    if (window == space_.axes.end()) {
      for (int64_t i = 0; i < count; ++i) inside[i] &= component.Admits(values[i]) ? 1 : 0;
      continue;
    }
    // A clipped window may be partly inside, so each element is tested by itself. Clamping has
    // shifted the whole window, and that is undone for the elements that are kept.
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
