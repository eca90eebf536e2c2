#include "core/engines/window/window_pass.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/engines/vector/move.h"
#include "core/tensor/loop_nest.h"

namespace tensorops {
namespace {

constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kNarrowBytes = 32;  // Rows below this waste most of a vector.
constexpr int64_t kLanesBytes = 256;  // Four vectors of the widest target.
constexpr int64_t kLongWindow = 24;
constexpr int64_t kMostStreams = 8;  // The most streams that the hardware prefetches well.

}  // namespace

WindowPass::WindowPass(const Reducer& reducer, int64_t outer, const WindowDim& dim, int64_t inner)
    : reducer_(&reducer),
      dim_(dim),
      outer_(outer),
      inner_(inner),
      source_size_(reducer.size()),
      element_step_(source_size_),
      row_step_(SaturatingProduct(inner, element_step_)),
      line_step_(SaturatingProduct(dim.size, row_step_)) {
  PlanSlide();
  // Decide whether RunPadded may be used. Long windows are excluded, since FoldAcross combines
  // those in another order, and the result must not depend on the path.
  const bool is_short = dim.window > 1 && dim.window < kLongWindow && dim.count >= 8;
  const bool has_edges = dim.padding_low > 0 || dim.stride > 1;
  if (!is_short || !has_edges || !HasNeutral() || row_step_ >= kNarrowBytes ||
      dim.base_dilation > 1 || dim.window_dilation > 1 ||
      dim.stride > std::min<int64_t>(dim.window, 3) || dim.padding_low < 0 ||
      dim.count > kTileBytes) {
    return;
  }
  const int64_t size = (dim.count - 1) * dim.stride + dim.window;
  if (dim.padding_low < size && size * inner * reducer.size() <= kTileBytes / 2)
    padded_size_ = size;
}

bool WindowPass::ReadElements(const Tensor& operand, const Function* function, bool cold) {
  const Layout& layout = operand.layout();
  std::array<int64_t, 3> strides = {dim_.size * inner_, inner_, 1};
  if (!layout.IsContiguous()) {
    const std::optional<Layout> lines = layout.Reshaped({outer_, dim_.size, inner_});
    if (!lines) return false;
    strides[2] = lines->strides[inner_ > 1 ? 2 : 1];
    strides[1] = dim_.size > 1 ? lines->strides[1] : inner_ * strides[2];
    strides[0] = outer_ > 1 ? lines->strides[0] : dim_.size * strides[1];
    const bool in_order = std::abs(strides[0]) >= std::abs(strides[1]) &&
                          std::abs(strides[1]) >= std::abs(strides[2]);
    // A broadcast operand is refused: it could make one task outlast any deadline.
    if (!in_order || strides[2] == 0) return false;
  }
  cold_ = cold;
  function_ = function;
  converts_ = function != nullptr || reducer_->widens();
  source_size_ = operand.element_size();
  line_step_ = strides[0] * source_size_;
  row_step_ = strides[1] * source_size_;
  element_step_ = strides[2] * source_size_;
  return true;
}

WindowPass WindowPass::WithRegisters(std::byte* registers) const {
  WindowPass pass = *this;
  pass.registers_ = registers;
  return pass;
}

// Whether the reducer has a neutral value to stand in for padding. A complex product has none,
// since multiplying an infinity by 1+0i changes it.
bool WindowPass::HasNeutral() const {
  return reducer_->combiner() != Combiner::kMultiply ||
         KindOf(reducer_->dtype()) != DtypeKind::kComplex;
}

// In short lines of narrow rows, most windows touch an edge, and those are slow one by one. So
// several lines are padded and joined, a window is reduced at every position of that one long row,
// and the wanted results are picked out.
void WindowPass::RunPadded(std::byte* tile, std::byte* source, int64_t lines) const {
  alignas(kCacheLine) std::byte padded[kTileBytes / 2];
  alignas(kCacheLine) std::byte sums[kTileBytes / 2];
  const int64_t row = inner_ * reducer_->size();
  const int64_t line = padded_size_ * row;
  const int64_t real = std::min(dim_.size, padded_size_ - dim_.padding_low);
  const int64_t most = std::min<int64_t>(sizeof(padded) / line, lines);
  const bool as_it_is =
      real == padded_size_ && real == dim_.size && line_step_ == line && RowsAreAccumulators();
  if (real < padded_size_)
    reducer_->Fill(padded, reducer_->neutral(), most * padded_size_ * inner_);
  const Runs input{source, line_step_};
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
    std::byte* const from = source + row / dim_.count * line_step_ + columns.begin * element_step_;
    if (slides_) {
      Slide(to, from, outputs, width, scratch);
    } else if (whole_lines && padded_size_ > 0 && RowsAdjoin()) {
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
  // If the order of combining cannot change the result, FoldAcross is used wherever it is faster.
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
    Axis loop{lines, {dim_.count * to_row, line_step_}};
    Axis rows{segment.outputs, {segment.output_step * to_row, segment.input_step * row_step_}};
    if (loop.strides == Offsets{rows.size * rows.strides[0], rows.size * rows.strides[1]}) {
      rows.size *= std::exchange(loop.size, 1);
    }
    int64_t length = width;
    const bool inputs_adjoin = segment.input_step == 1 && width == inner_ && RowsAdjoin();
    const bool adjacent = segment.output_step == 1 && (segment.taps == 0 || inputs_adjoin);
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
      const Taps taps{{source + segment.input * row_step_ + i * loop.strides[1], rows.strides[1],
                       nullptr, cold_},
                      rows.size,
                      length,
                      segment.taps,
                      segment.tap_step * row_step_};
      across ? FoldAcross(to, taps) : FoldTaps(to, taps);
    }
  });
}

// Copies rows of the source into rows of accumulators, widening them if needed.
void WindowPass::Read(const Runs& to, const Runs& from, int64_t rows, int64_t length) const {
  if (function_ != nullptr) return ReadMapped(to, from, rows, length);
  if (element_step_ == source_size_ || length == 1) {
    return converts_ ? reducer_->Load(to, from, rows, length)
                     : MoveRuns(to, from, rows, length * source_size_);
  }
  if (!converts_) return ReadSpaced(to, from, rows, length);
  alignas(kCacheLine) std::byte tile[kTileBytes / 2];
  ForEachTile(rows, length, sizeof(tile) / source_size_, [&](Range part, Range columns) {
    const Runs packed{tile, columns.size() * source_size_};
    ReadSpaced(packed, from.From(part.begin, columns.begin * element_step_), part.size(),
               columns.size());
    reducer_->Load(to.From(part.begin, columns.begin * reducer_->size()), packed, part.size(),
                   columns.size());
  });
}

void WindowPass::ReadMapped(const Runs& to, const Runs& from, int64_t rows, int64_t length) const {
  ForEachTile(rows, length, function_->lanes(), [&](Range part, Range columns) {
    const Runs elements = from.From(part.begin, columns.begin * element_step_);
    const Runs argument{Function::Argument(registers_, 0), columns.size() * source_size_};
    if (element_step_ == source_size_ || length == 1) {
      MoveRuns(argument, elements, part.size(), argument.step);
    } else {
      ReadSpaced(argument, elements, part.size(), columns.size());
    }
    function_->Evaluate(registers_, part.size() * columns.size());
    const Runs result{function_->Result(registers_, 0), columns.size() * SizeOf(reducer_->dtype())};
    reducer_->Load(to.From(part.begin, columns.begin * reducer_->size()), result, part.size(),
                   columns.size());
  });
}

void WindowPass::ReadSpaced(const Runs& to, const Runs& from, int64_t rows, int64_t length) const {
  if (to.IsPacked(rows, length * source_size_) && from.IsPacked(rows, length * element_step_))
    length *= std::exchange(rows, 1);
  MoveLines({to.base, source_size_}, {.base = from.base, .step = element_step_, .read_once = cold_},
            length, source_size_, {rows, to.step, rows > 1 ? from.step : 0});
}

// Combines the taps in order.
void WindowPass::FoldTaps(const Runs& to, const Taps& taps) const {
  if (taps.taps == 1) return Read(to, taps.from, taps.rows, taps.length);
  // Single wide elements are quicker to combine where they lie than to pack.
  const bool in_place = taps.length == 1 && source_size_ >= 4 &&
                        (source_size_ >= 8 || std::abs(taps.from.step) > 3 * source_size_);
  const bool narrow = taps.length * source_size_ < kNarrowBytes && taps.rows >= 32 && !in_place;
  if (converts_ || narrow || (taps.length > 1 && element_step_ != source_size_))
    return FoldPacked(to, taps);
  const int64_t group = taps.tap_step > 4 * kLanesBytes ? kMostStreams : taps.taps;
  for (int64_t tap = 1; tap < taps.taps; tap += group) {
    reducer_->loops().fold({to, tap > 1 ? to : taps.from, taps.from.From(0, tap * taps.tap_step),
                            taps.rows, taps.length, std::min(group, taps.taps - tap),
                            taps.tap_step});
  }
}

// As FoldTaps, but first copies the rows of as many taps as fit into a contiguous buffer, widening
// them if needed.
void WindowPass::FoldPacked(const Runs& to, const Taps& taps) const {
  alignas(kCacheLine) std::byte sums[kTileBytes / 2];
  alignas(kCacheLine) std::byte next[kTileBytes / 2];
  const int64_t size = reducer_->size();
  ForEachTile(taps.rows, taps.length, sizeof(sums) / size, [&](Range rows, Range columns) {
    const int64_t bytes = columns.size() * size;
    const Runs packed{next, rows.size() * bytes};
    const Runs first = taps.from.From(rows.begin, columns.begin * element_step_);
    Read({sums, bytes}, first, rows.size(), columns.size());
    for (int64_t tap = 1, count = 0; tap < taps.taps; tap += count) {
      count = std::min<int64_t>(sizeof(next) / packed.step, taps.taps - tap);
      const Runs from = first.From(0, tap * taps.tap_step);
      for (int64_t i = 0; i < std::min(count, rows.size()); ++i) {
        if (count > rows.size()) {
          Read(packed.From(0, i * bytes), {from[i], taps.tap_step}, count, columns.size());
        } else {
          Read({packed[i], bytes}, from.From(0, i * taps.tap_step), rows.size(), columns.size());
        }
      }
      reducer_->loops().fold(
          {{sums}, {sums}, {next}, 1, rows.size() * columns.size(), count, packed.step});
    }
    MoveRuns(to.From(rows.begin, columns.begin * size), {sums, bytes}, rows.size(), bytes);
  });
}

// Combines many adjacent taps of a narrow row. One tap would leave most of a vector idle, so
// several go side by side, in lanes that are combined at the end.
void WindowPass::FoldAcross(const Runs& to, const Taps& taps) const {
  const int64_t size = reducer_->size();
  const int64_t most_lanes = reducer_->is_exact() ? taps.taps : taps.taps / 2;
  const auto lanes =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(most_lanes, kLanesBytes / size)));
  const CombineLoops& loops = reducer_->loops();
  if (RowsAreAccumulators() && RowsAdjoin())
    return loops.reduce_in_lanes({to, taps.from, taps.rows, taps.length, taps.taps, lanes});

  // The taps must first be packed into `tile`: several rows at a time, or a long row in parts.
  // Between parts, the first `lanes` taps of the tile hold the sums so far.
  alignas(kCacheLine) std::byte tile[2 * LaneReduction::kMostBytes];
  const int64_t tap = taps.length * size;
  const int64_t round = lanes * tap;
  const int64_t rounds = std::max<int64_t>(kTileBytes / round, 2);
  const Runs packed{tile, std::min(taps.taps, rounds * lanes) * tap};
  const int64_t most_rows = std::max<int64_t>(kTileBytes / packed.step, 1);
  for (int64_t first = 0; first < taps.rows; first += most_rows) {
    const int64_t rows = std::min(most_rows, taps.rows - first);
    for (int64_t done = 0, held = 0;; held = lanes) {
      const int64_t count = std::min(rounds * lanes - held, taps.taps - done);
      const Runs into = packed.From(0, held * tap);
      const Runs from = taps.from.From(first, done * taps.tap_step);
      if (RowsAdjoin()) Read(into, from, rows, count * taps.length);
      for (int64_t row = 0; !RowsAdjoin() && row < rows; ++row)
        Read({into[row], tap}, {from[row], taps.tap_step}, count, taps.length);
      if ((done += count) == taps.taps) {
        loops.reduce_in_lanes({to.From(first), packed, rows, taps.length, held + count, lanes});
        break;
      }
      loops.fold(
          {packed, packed, packed.From(0, round), rows, lanes * taps.length, rounds - 1, round});
    }
  }
}

}  // namespace tensorops
