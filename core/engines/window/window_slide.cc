// Long windows that overlap, at a cost that does not grow with their length.
//
// Van Herk's method cuts the input into blocks of one window. Any window is then a suffix of one
// block and a prefix of the next, and those come from two scans. A scan vectorises only across taps
// that are far apart, so near ones are first combined in fours: that gives a quarter as many, four
// times as far apart. Nothing is subtracted, so float sums do not drift.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/engines/vector/move.h"
#include "core/engines/window/window_pass.h"

namespace tensorops {
namespace {

constexpr int64_t kRadix = 4;
constexpr int64_t kScanBytes = 256;  // Taps this far apart fill four vectors.
constexpr double kCostInTaps = 20;   // The cost of this method for one position, in direct taps.
constexpr double kLongestSpan = 0x1p40;  // Keeps the sizes below from overflowing.

// windows[r] = the combination of rows[r], ..., rows[r + taps - 1], for r < count. Overwrites
// `rows`.
void ScanBlocks(const CombineLoops& loops, std::byte* windows, std::byte* rows, int64_t count,
                int64_t taps, int64_t length, int64_t size) {
  const int64_t step = length * size;
  // The blocks are taken last to first, since a block's prefixes are computed in place and
  // overwrite the rows that its suffixes need.
  for (int64_t start = (count - 1) / taps * taps; start >= 0; start -= taps) {
    std::byte* const last = windows + (start + taps - 1) * step;
    std::byte* const next = rows + (start + taps) * step;
    std::memcpy(last, next - step, step);
    loops.fold({{last - step, -step}, {last, -step}, {next - 2 * step, -step}, taps - 1, length});
    const int64_t prefixes = std::min(taps, count - start) - 1;
    if (prefixes == 0) continue;
    loops.fold({{next + step, step}, {next, step}, {next + step, step}, prefixes - 1, length});
    const Runs suffixes{windows + (start + 1) * step};
    loops.fold({suffixes, suffixes, {next}, 1, prefixes * length});
  }
}

}  // namespace

void WindowPass::PlanSlide() {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double span =
      real(dim_.count) * real(dim_.stride) + real(dim_.window) * real(dim_.window_dilation);
  const double direct =
      real(dim_.count) * real(std::min(dim_.window, dim_.size / dim_.window_dilation + 1));
  slides_ =
      dim_.base_dilation == 1 && HasNeutral() && direct > kCostInTaps * span && span < kLongestSpan;
  if (!slides_) return;
  slide_spacing_ = dim_.window_dilation;
  slide_taps_ = dim_.window;
  while (slide_taps_ > kRadix && slide_spacing_ * inner_ < kScanBytes / reducer_->size()) {
    slide_spacing_ *= kRadix;
    slide_taps_ /= kRadix;
  }
}

int64_t WindowPass::effort() const {
  if (slides_) return static_cast<int64_t>(kCostInTaps) * dim_.stride;
  const int64_t taps = std::min(dim_.window, dim_.size / dim_.window_dilation + 1);
  return SaturatingProduct(taps, element_step_ == source_size_ ? 1 : 3);
}

int64_t WindowPass::least_rows() const {
  // A sliding tile covers several whole blocks, so that it starts where a block does.
  return slides_ ? std::min(dim_.count, CeilDiv(6 * slide_spacing_ * slide_taps_, dim_.stride)) : 1;
}

int64_t WindowPass::SlideBufferBytes(int64_t rows, int64_t columns) const {
  const int64_t positions = std::min(rows, dim_.count) * dim_.stride +
                            2 * dim_.window * dim_.window_dilation + slide_spacing_;
  const int64_t lines =
      CeilDiv(SaturatingProduct(positions, columns * reducer_->size()), kCacheLine);
  return SaturatingProduct(lines + 1, kCacheLine);
}

int64_t WindowPass::ScratchBytes(int64_t rows, int64_t columns) const {
  return slides_ ? SaturatingProduct(3, SlideBufferBytes(rows, columns)) : 0;
}

void WindowPass::Slide(std::byte* tile, std::byte* line, Range outputs, int64_t width,
                       std::byte* scratch) const {
  const CombineLoops& loops = reducer_->loops();
  const int64_t size = reducer_->size();
  const int64_t row = width * size;
  const int64_t buffer_bytes = SlideBufferBytes(outputs.size(), width);
  std::byte* const sums = scratch;
  std::byte* current = scratch + buffer_bytes;
  std::byte* spare = current + buffer_bytes;

  // Blocks lie at fixed places in the padded input, so that the order of the arithmetic does not
  // depend on the tiling.
  const bool scans = slide_taps_ > kRadix;
  const int64_t lead = scans ? outputs.begin * dim_.stride % (slide_spacing_ * slide_taps_) : 0;
  const int64_t wanted = lead + (outputs.size() - 1) * dim_.stride + 1;
  const int64_t count = CeilDiv(wanted, slide_spacing_) * slide_spacing_;
  int64_t held = count + (dim_.window - 1) * dim_.window_dilation;

  const int64_t start = outputs.begin * dim_.stride - lead - dim_.padding_low;
  const Range real{std::clamp<int64_t>(-start, 0, held),
                   std::clamp<int64_t>(dim_.size - start, 0, held)};
  const Runs input{line, row_step_};
  // Combining taps in fours only reads its input, so it can read the source directly if that needs
  // no padding or packing.
  const bool in_place = real.size() == held && RowsAreAccumulators() && RowsAdjoin() &&
                        width == inner_ && slide_spacing_ > dim_.window_dilation;
  std::byte* from = in_place ? input[start] : current;
  reducer_->Fill(current, reducer_->neutral(), real.begin * width);
  reducer_->Fill(current + real.end * row, reducer_->neutral(), (held - real.end) * width);
  if (!in_place && real.size() > 0) {
    Read({current + real.begin * row, row}, input.From(start + real.begin), real.size(), width);
  }

  bool summing = false;
  const auto add_to_sums = [&](std::byte* from, int64_t taps, int64_t step) {
    if (taps == 0) return;
    const int64_t skipped = std::exchange(summing, true) ? 0 : 1;
    loops.fold({{sums},
                {skipped == 0 ? sums : from},
                {from + skipped * step},
                1,
                count * width,
                taps - skipped,
                step});
  };
  for (int64_t spacing = dim_.window_dilation, taps = dim_.window; spacing < slide_spacing_;
       spacing *= kRadix, taps /= kRadix) {
    const int64_t step = spacing * row;
    add_to_sums(from, taps % kRadix, step);
    from += taps % kRadix * step;
    held -= (taps % kRadix + kRadix - 1) * spacing;
    loops.fold({{spare}, {from}, {from + step}, 1, held * width, kRadix - 1, step});
    std::swap(current, spare);
    from = current;
  }
  if (scans) {
    ScanBlocks(loops, spare, from, count / slide_spacing_, slide_taps_, slide_spacing_ * width,
               size);
    if (summing && dim_.stride == 1) {
      return loops.fold(
          {{tile}, {sums + lead * row}, {spare + lead * row}, 1, outputs.size() * width});
    }
    if (summing) add_to_sums(spare, 1, 0);
  } else {
    add_to_sums(from, slide_taps_, slide_spacing_ * row);
  }
  MoveRuns({tile, row}, {(summing ? sums : spare) + lead * row, dim_.stride * row}, outputs.size(),
           row);
}

}  // namespace tensorops
