// Once its dimensions are merged, a copy is a nest of loops over runs of adjacent bytes. It is done
// in 2-D tiles: the `line` is the innermost axis, which MoveRuns walks, and the `rows` are the next
// one out.
#include "core/engines/copy/copy.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/base/status.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/transpose.h"
#include "core/tensor/element.h"
#include "core/tensor/loop_nest.h"

namespace tensorops {
namespace {

constexpr int kTo = 0;
constexpr int kFrom = 1;
constexpr int64_t kShortLine = 16;  // A line with fewer runs is not worth a call of its own.
constexpr int64_t kStageBytes = 16 << 10;
constexpr int64_t kLongestLineBytes = 256 << 10;

// Returns the merged axes of a copy, ordered so that the target is written in memory order. The
// strides are in bytes.
Axes MergedAxes(const Tensor& target, const Layout& source, int64_t source_size) {
  const auto axis_of = [&](int64_t d) {
    return Axis{target.shape()[d], {target.byte_stride(d), source.strides[d] * source_size}};
  };
  const DimSpan strides = target.layout().strides;
  const auto is_outer = [](int64_t a, int64_t b) { return std::abs(a) > std::abs(b); };
  Axes axes;
  if (std::ranges::is_sorted(strides, is_outer)) {
    for (int d = 0; d < target.rank(); ++d) AppendAxis(axes, axis_of(d));
    return axes;
  }
  Dims order(target.rank());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) { return is_outer(strides[a], strides[b]); });
  for (const int64_t d : order) AppendAxis(axes, axis_of(d));
  return axes;
}

// What is copied from: a tensor, or a repeated element that has no buffer.
struct Source {
  Dtype dtype;
  std::byte* data;
  const Layout& layout;
  int64_t bytes;  // How many bytes the copy reads.
  bool cold = false;
  bool read_once = false;

  int64_t element_size() const { return SizeOf(dtype); }
};

class StridedCopy {
 public:
  StridedCopy(const Tensor& target, const Source& source, const Context& context)
      : target_(target),
        source_(source),
        outer_(MergedAxes(target, source.layout, source.element_size())),
        run_bytes_(std::max(target.element_size(), source.element_size())),
        stream_(context.ShouldBypassCache(target.byte_size(), source.bytes)) {
    line_ = PopAxis(outer_);
    const bool adjacent = line_.strides[kTo] == run_bytes_ && line_.strides[kFrom] == run_bytes_;
    if (adjacent && !converts() && !outer_.empty() &&
        line_.size * run_bytes_ <= kLongestLineBytes) {
      run_bytes_ *= line_.size;
      line_ = PopAxis(outer_);
    }
  }

  absl::Status Run(const Context& context) {
    const int64_t tile_bytes = std::min(kLongestLineBytes, context.tuning.task_bytes);
    if (outer_.empty() && line_.size * run_bytes_ <= std::min(kStageBytes, tile_bytes)) {
      CopyLines({target_.data(), line_.strides[kTo]}, {source_.data, line_.strides[kFrom]},
                line_.size, {});
      return absl::OkStatus();
    }
    ChooseTile(tile_bytes);
    const int64_t across = CeilDiv(line_.size, tile_line_);
    const int64_t tiles = across * CeilDiv(rows_.size, tile_rows_);
    const auto copy_tiles = [&](Range range, int /*worker*/) {
      Cursor cursor(outer_, range.begin / tiles);
      for (int64_t i = range.begin, tile = i % tiles; i < range.end; ++i) {
        CopyTile(cursor.offsets(), tile / across * tile_rows_, tile % across * tile_line_);
        if (++tile == tiles) tile = 0, cursor.Next();
      }
    };
    return context.ParallelFor(PositionCount(outer_) * tiles, tile_rows_ * tile_line_ * RunCost(),
                               copy_tiles);
  }

 private:
  bool converts() const { return target_.dtype() != source_.dtype; }

  bool MovesInVectors() const {
    return line_.strides[kTo] == target_.element_size() &&
           std::abs(line_.strides[kFrom]) <= 3 * source_.element_size();
  }

  int64_t RunCost() const {
    const int64_t from = std::abs(line_.strides[kFrom]);
    if (MovesInVectors() || shuffles_)
      return std::max(run_bytes_, std::min(from, 3 * run_bytes_)) * (converts() ? 2 : 1);
    return run_bytes_ + kRunCost / 2;
  }

  void ChooseTile(int64_t tile_bytes) {
    const auto source_step = [](const Axis& axis) {
      return axis.strides[kFrom] == 0 ? INT64_MAX : std::abs(axis.strides[kFrom]);
    };
    const auto densest = std::ranges::min_element(
        outer_, [&](auto& a, auto& b) { return source_step(a) < source_step(b); });
    bool transposes = densest != outer_.end() && run_bytes_ < kCacheLine &&
                      source_step(*densest) < std::min(kCacheLine, std::abs(line_.strides[kFrom]));
    if (transposes) std::rotate(densest, densest + 1, outer_.end());
    rows_ = PopAxis(outer_);
    const int64_t staged = std::max<int64_t>(std::min(kStageBytes, tile_bytes) / run_bytes_, 1);
    const bool adjacent =
        rows_.strides[kFrom] == (converts() ? source_.element_size() : run_bytes_);
    shuffles_ = transposes && adjacent && !converts() && line_.strides[kTo] == run_bytes_ &&
                CanTranspose(rows_.size, line_.size, run_bytes_);
    const bool picks = MovesInVectors() && line_.strides[kFrom] > source_.element_size();
    const bool is_short = line_.size < (picks ? kFewestPicked : kShortLine);
    if (is_short && line_.size < rows_.size && run_bytes_ < kCacheLine && !shuffles_) {
      std::swap(line_, rows_);
      transposes = false;
      tile_line_ = staged / rows_.size;
    } else if (transposes) {
      tile_line_ =
          staged / std::min(rows_.size, (run_bytes_ > 2 ? 4 : 2) * kCacheLine / run_bytes_);
      if (tile_line_ > kCacheLine) tile_line_ -= tile_line_ % kCacheLine;
    } else {
      tile_line_ = converts() ? staged : tile_bytes / run_bytes_;
    }
    tile_line_ = std::clamp<int64_t>(tile_line_, 1, line_.size);
    tile_rows_ = std::clamp<int64_t>(staged / tile_line_, 1, rows_.size);
    // Packing pays only if the source's runs are far apart. Near ones share cache lines, which stay
    // cached while the tile is read.
    packs_ = transposes && adjacent && std::abs(line_.strides[kFrom]) > 4 * kCacheLine;
  }

  void CopyTile(const Offsets& outer, int64_t row, int64_t column) const {
    const int64_t rows = std::min(tile_rows_, rows_.size - row);
    const int64_t count = std::min(tile_line_, line_.size - column);
    const auto start = [&](int side) {
      return outer[side] + row * rows_.strides[side] + column * line_.strides[side];
    };
    const Runs to{target_.data() + start(kTo), line_.strides[kTo], nullptr, stream_};
    const bool skips = std::abs(line_.strides[kFrom]) > 2 * (run_bytes_ + kCacheLine);
    Runs from{source_.data + start(kFrom), line_.strides[kFrom], nullptr,
              skips ? source_.cold : source_.read_once, source_.read_once};
    const int64_t row_step = rows_.strides[kFrom];
    alignas(kCacheLine) std::byte stage[kStageBytes];
    if (packs_) {
      // Runs that are far apart evict each other from the cache, so the tile is first packed into
      // one buffer.
      const Runs packed{stage, rows * row_step};
      MoveRuns(packed, from, count, packed.step);
      from = packed;
    }
    if (shuffles_ && CanTranspose(rows, count, run_bytes_)) {
      // Write straight to the target if its rows are near each other or few, since they then do not
      // evict each other from the cache.
      const bool near = std::abs(rows_.strides[kTo]) <= 4 * kCacheLine;
      const bool streams = stream_ && (near || rows_.strides[kTo] % kCacheLine == 0);
      if (!streams && (near || rows <= 32))
        return TransposeTile({to.base, rows_.strides[kTo]}, from, rows, count, run_bytes_);
      alignas(kCacheLine) std::byte turned[kStageBytes];
      const Runs lines{turned, count * run_bytes_};
      TransposeTile(lines, from, rows, count, run_bytes_);
      return MoveRuns({to.base, rows_.strides[kTo], nullptr, stream_}, lines, rows, lines.step);
    }
    CopyLines(to, from, count, {rows, rows_.strides[kTo], row_step});
  }

  void CopyLines(const Runs& to, const Runs& from, int64_t count, const Lines& lines) const {
    if (!converts()) return MoveLines(to, from, count, run_bytes_, lines);
    alignas(kCacheLine) std::byte before[kStageBytes];
    alignas(kCacheLine) std::byte after[kStageBytes];
    const int64_t from_size = source_.element_size();
    const int64_t to_size = target_.element_size();
    const bool reads_direct = from.step == from_size && lines.count == 1;
    const bool writes_direct = to.step == to_size && !to.cold &&
                               (lines.count == 1 || lines.target_step == count * to_size);
    if (!reads_direct) {
      MoveLines({before, from_size}, from, count, from_size,
                {lines.count, count * from_size, lines.source_step});
    }
    ConvertElements(target_.dtype(), writes_direct ? to.base : after, source_.dtype,
                    reads_direct ? from.base : before, count * lines.count);
    if (!writes_direct) {
      MoveLines(to, {after, to_size}, count, to_size,
                {lines.count, lines.target_step, count * to_size});
    }
  }

  const Tensor& target_;
  const Source& source_;
  Axes outer_;
  Axis rows_;
  Axis line_;
  int64_t run_bytes_;
  int64_t tile_rows_ = 1;
  int64_t tile_line_ = 1;
  bool packs_ = false;     // Each tile of the source is first packed into a buffer.
  bool shuffles_ = false;  // The tile is transposed in registers.
  bool stream_;
};

}  // namespace

absl::Status CopyInto(const Tensor& target, const Tensor& source, const Context& context) {
  if (target.shape() != source.shape()) {
    return InvalidArgument("cannot copy ", ToString(source.type()), " into ",
                           ToString(target.type()));
  }
  if (context.dry_run || target.element_count() == 0) return absl::OkStatus();
  const int64_t bytes = std::min(source.byte_size(), source.buffer()->size());
  const Source from{source.dtype(), source.data(),          source.layout(),
                    bytes,          context.IsCold(source), context.IsColdInOrder(source)};
  return StridedCopy(target, from, context).Run(context);
}

absl::Status FillWith(const Tensor& target, const Tensor& value, const Context& context) {
  if (context.dry_run || target.element_count() == 0) return absl::OkStatus();
  Scalar zero;
  const Layout repeated{.strides = Dims(target.rank(), 0)};
  const Source from{target.dtype(), value ? value.data() : zero.bytes, repeated, 0};
  return StridedCopy(target, from, context).Run(context);
}

absl::StatusOr<Tensor> CloneAs(Dtype dtype, const Tensor& source, const Context& context) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate({dtype, source.shape()}, *context.allocator));
  RETURN_IF_ERROR(CopyInto(result, source, context));
  return result;
}

absl::StatusOr<Tensor> Clone(const Tensor& source, const Context& context) {
  return CloneAs(source.dtype(), source, context);
}

absl::StatusOr<Tensor> Contiguous(const Tensor& source, const Context& context) {
  if (source.layout().IsContiguous()) return source;
  return Clone(source, context);
}

}  // namespace tensorops
