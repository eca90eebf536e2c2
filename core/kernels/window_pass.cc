#include "core/kernels/window_pass.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "core/kernels/loop_nest.h"
#include "core/kernels/vector/move.h"

namespace tensorops {
namespace {

constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kNarrowBytes = 32;  // Rows below this waste most of a vector.
constexpr int64_t kLanesBytes = 256;  // Four vectors of the widest target.
constexpr int64_t kLongWindow = 24;
constexpr int64_t kMostStreams = 8;  // That the hardware prefetches well.

}  // namespace

WindowPass::WindowPass(const Reducer& reducer, int64_t outer, const WindowDim& dim, int64_t inner,
                       bool first, bool cold)
    : reducer_(&reducer),
      dim_(dim),
      outer_(outer),
      inner_(inner),
      cold_(cold),
      widens_(first && reducer.widens()),
      source_size_(first ? SizeOf(reducer.dtype()) : reducer.size()) {
  PlanSlide();
  // Windows that are dealt out have their own order.
  const bool is_short = dim.window > 1 && dim.window < kLongWindow && dim.count >= 8;
  const bool has_edges = dim.padding_low > 0 || dim.stride > 1;
  if (!is_short || !has_edges || !HasNeutral() || inner * reducer.size() >= kNarrowBytes ||
      dim.base_dilation > 1 || dim.window_dilation > 1 ||
      dim.stride > std::min<int64_t>(dim.window, 3) || dim.padding_low < 0 ||
      dim.count > kTileBytes) {
    return;
  }
  const int64_t size = (dim.count - 1) * dim.stride + dim.window;
  if (dim.padding_low < size && size * inner * reducer.size() <= kTileBytes / 2)
    padded_size_ = size;
}

// A complex 1 does not leave an infinity as it is, so it cannot stand in for padding.
bool WindowPass::HasNeutral() const {
  return reducer_->combiner() != Combiner::kMultiply ||
         KindOf(reducer_->dtype()) != DtypeKind::kComplex;
}

// Short lines of narrow rows are mostly edges. So several are padded and joined, their windows are
// reduced at every position as one long row, and the wanted ones are picked out.
void WindowPass::RunPadded(std::byte* tile, std::byte* source, int64_t lines) const {
  alignas(kCacheLine) std::byte padded[kTileBytes / 2];
  alignas(kCacheLine) std::byte sums[kTileBytes / 2];
  const int64_t row = inner_ * reducer_->size();
  const int64_t line = padded_size_ * row;
  const int64_t real = std::min(dim_.size, padded_size_ - dim_.padding_low);
  const int64_t most = std::min<int64_t>(sizeof(padded) / line, lines);
  const bool as_it_is = real == padded_size_ && real == dim_.size && !widens_;
  if (real < padded_size_)
    reducer_->Fill(padded, reducer_->neutral(), most * padded_size_ * inner_);
  const Runs input{source, dim_.size * inner_ * source_size_};
  for (int64_t first = 0; first < lines; first += most) {
    const int64_t count = std::min(most, lines - first);
    if (!as_it_is)
      Read({padded + dim_.padding_low * row, line}, input.From(first), count, real * inner_);
    std::byte* const from = as_it_is ? input[first] : padded;
    const int64_t positions = count * padded_size_ - dim_.window + 1;
    reducer_->loops().fold(
        {{sums}, {from}, {from + row}, 1, positions * inner_, dim_.window - 1, row});
    std::byte* const to = tile + first * dim_.count * row;
    if (dim_.stride == 1) {
      MoveRuns({to, dim_.count * row}, {sums, line}, count, dim_.count * row);
    } else {
      MoveLines({to, row}, {sums, dim_.stride * row}, dim_.count, row,
                {count, dim_.count * row, line});
    }
  }
}

void WindowPass::Run(std::byte* tile, std::byte* source, Range rows, Range columns,
                     std::byte* scratch) const {
  const int64_t width = columns.size();
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t first = row % dim_.count;
    const Range outputs{first, std::min(dim_.count, first + rows.end - row)};
    const bool whole_lines = outputs.size() == dim_.count && !slides_;
    const int64_t lines = whole_lines ? (rows.end - row) / dim_.count : 1;
    std::byte* const to = tile + (row - rows.begin) * width * reducer_->size();
    std::byte* const from =
        source + (row / dim_.count * dim_.size * inner_ + columns.begin) * source_size_;
    if (slides_) {
      Slide(to, from, outputs, width, scratch);
    } else if (whole_lines && padded_size_ > 0) {
      RunPadded(to, from, lines);
    } else {
      RunLines(to, from, lines, outputs, width);
    }
    row += lines * outputs.size();
  }
}

void WindowPass::RunLines(std::byte* tile, std::byte* source, int64_t lines, Range outputs,
                          int64_t width) const {
  const int64_t to_row = width * reducer_->size();
  const int64_t from_row = inner_ * source_size_;
  // Where order cannot matter, taps are dealt out wherever that is quicker.
  const bool any_order = reducer_->is_exact() && width == inner_;
  const int64_t row_bytes = inner_ * reducer_->size();
  const bool narrow =
      (row_bytes < kNarrowBytes || (any_order && inner_ < kCacheLine && row_bytes < kLanesBytes)) &&
      (dim_.stride > 1 || dim_.count < 8);
  const int64_t long_window = !any_order                             ? kLongWindow
                              : inner_ == 1 && reducer_->size() <= 2 ? 8
                              : row_bytes < kNarrowBytes             ? kLongWindow
                                                                     : 256;
  dim_.ForEachSegment(outputs, [&](const Segment& segment) {
    const bool across = narrow && segment.tap_step == 1 && segment.taps >= long_window;
    Axis loop{lines, {dim_.count * to_row, dim_.size * from_row}};
    Axis rows{segment.outputs, {segment.output_step * to_row, segment.input_step * from_row}};
    if (loop.strides == Offsets{rows.size * rows.strides[0], rows.size * rows.strides[1]}) {
      rows.size *= std::exchange(loop.size, 1);
    }
    int64_t length = width;
    const bool adjacent = segment.output_step == 1 &&
                          (segment.taps == 0 || (segment.input_step == 1 && width == inner_));
    if (adjacent && !across) length *= std::exchange(rows.size, 1);
    if (loop.size > rows.size) std::swap(loop, rows);
    for (int64_t i = 0; i < loop.size; ++i) {
      const Runs to{tile + (segment.output - outputs.begin) * to_row + i * loop.strides[0],
                    rows.strides[0]};
      if (segment.taps == 0) {
        for (int64_t row = 0; row < rows.size; ++row)
          reducer_->Fill(to[row], reducer_->neutral(), length);
        continue;
      }
      const Taps taps{{source + segment.input * from_row + i * loop.strides[1], rows.strides[1],
                       nullptr, cold_},
                      rows.size,
                      length,
                      segment.taps,
                      segment.tap_step * from_row};
      across ? FoldAcross(to, taps) : FoldTaps(to, taps, /*resume=*/false);
    }
  });
}

void WindowPass::Read(const Runs& to, const Runs& from, int64_t rows, int64_t length) const {
  widens_ ? reducer_->Load(to, from, rows, length)
          : MoveRuns(to, from, rows, length * source_size_);
}

// Combines the taps in order. With `resume`, they go on from what `to` holds.
void WindowPass::FoldTaps(const Runs& to, const Taps& taps, bool resume) const {
  if (!resume && taps.taps == 1) return Read(to, taps.from, taps.rows, taps.length);
  // Single wide elements are quicker to combine where they lie than to pack.
  const bool in_place = taps.length == 1 && source_size_ >= 4 &&
                        (source_size_ >= 8 || std::abs(taps.from.step) > 3 * source_size_);
  if (widens_ || (taps.length * source_size_ < kNarrowBytes && taps.rows >= 32 && !in_place)) {
    return FoldPacked(to, taps, resume);
  }
  const int64_t group = taps.tap_step > 4 * kLanesBytes ? kMostStreams : taps.taps;
  for (int64_t tap = resume ? 0 : 1; tap < taps.taps; tap += group, resume = true) {
    reducer_->loops().fold({to, resume ? to : taps.from, taps.from.From(0, tap * taps.tap_step),
                            taps.rows, taps.length, std::min(group, taps.taps - tap),
                            taps.tap_step});
  }
}

// The same, with each tap's rows first packed together, and widened.
void WindowPass::FoldPacked(const Runs& to, const Taps& taps, bool resume) const {
  alignas(kCacheLine) std::byte sums[kTileBytes / 2];
  alignas(kCacheLine) std::byte next[kTileBytes / 2];
  const int64_t size = reducer_->size();
  ForEachTile(taps.rows, taps.length, sizeof(sums) / size, [&](Range rows, Range columns) {
    const int64_t bytes = columns.size() * size;
    const Runs place = to.From(rows.begin, columns.begin * size);
    if (resume) MoveRuns({sums, bytes}, place, rows.size(), bytes);
    for (int64_t tap = 0; tap < taps.taps; ++tap) {
      const bool starts = tap == 0 && !resume;
      Read({starts ? sums : next, bytes},
           taps.from.From(rows.begin, columns.begin * source_size_ + tap * taps.tap_step),
           rows.size(), columns.size());
      if (!starts)
        reducer_->loops().fold({{sums}, {sums}, {next}, 1, rows.size() * columns.size()});
    }
    MoveRuns(place, {sums, bytes}, rows.size(), bytes);
  });
}

// For many adjacent taps of a narrow row, which would leave most of a vector idle.
void WindowPass::FoldAcross(const Runs& to, const Taps& taps) const {
  const int64_t size = reducer_->size();
  const int64_t most_lanes = reducer_->is_exact() ? taps.taps : taps.taps / 2;
  const auto lanes =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(most_lanes, kLanesBytes / size)));
  const auto deal = reducer_->loops().deal;
  if (!widens_) return deal({to, taps.from, taps.rows, taps.length, taps.taps, lanes});

  alignas(kCacheLine) std::byte wide[kTileBytes];
  const bool fits = taps.taps * taps.length * size <= kTileBytes;
  const int64_t held = fits ? taps.taps : lanes;
  const Runs sums{wide, held * taps.length * size};
  const int64_t dealt = taps.taps / held * held;
  for (int64_t first = 0, most = kTileBytes / sums.step; first < taps.rows; first += most) {
    const int64_t rows = std::min(most, taps.rows - first);
    FoldTaps(sums,
             {taps.from.From(first), rows, held * taps.length, dealt / held, held * taps.tap_step},
             /*resume=*/false);
    if (dealt < taps.taps) {
      FoldTaps(sums,
               {taps.from.From(first, dealt * taps.tap_step), rows,
                (taps.taps - dealt) * taps.length, 1, 0},
               /*resume=*/true);
    }
    deal({to.From(first), sums, rows, taps.length, held, lanes});
  }
}

}  // namespace tensorops
