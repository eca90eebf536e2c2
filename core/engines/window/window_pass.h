// Reduces windows along one dimension of an array.
//
// The order of the arithmetic follows from the shapes alone, so it is the same for every
// instruction set, and however the output is cut into tiles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/map/reducer.h"
#include "core/engines/vector/runs.h"
#include "core/engines/window/window.h"

namespace tensorops {

// From [outer, dim.size, inner] to accumulators of [outer, dim.count, inner], whose first two
// dimensions are the output's `rows`.
class WindowPass {
 public:
  // The source holds accumulators, in row-major order.
  WindowPass(const Reducer& reducer, int64_t outer, const WindowDim& dim, int64_t inner);

  // Makes the source elements instead, laid out like this. It declines, and returns false, unless
  // three strides describe them and a tile can be read in the order of memory.
  bool ReadElements(const Layout& layout, bool cold);

  int64_t inner() const { return inner_; }
  int64_t line_rows() const { return dim_.count; }
  int64_t rows() const { return outer_ * dim_.count; }

  // A tile of fewer rows would repeat much of its neighbour's work.
  int64_t least_rows() const;
  // The work for one output, in taps.
  int64_t effort() const;
  int64_t ScratchBytes(int64_t rows, int64_t columns) const;

  // Writes one packed tile. `source` is the whole array.
  void Run(std::byte* tile, std::byte* source, Range rows, Range columns, std::byte* scratch) const;

 private:
  // Rows of `length` elements, each with `taps` more like it to combine.
  struct Taps {
    Runs from;
    int64_t rows;
    int64_t length;
    int64_t taps;
    int64_t tap_step;
  };

  void RunLines(std::byte* tile, std::byte* source, int64_t lines, Range outputs,
                int64_t width) const;
  bool HasNeutral() const;
  bool RowsAdjoin() const { return row_step_ == inner_ * element_step_; }
  bool RowsAreAccumulators() const { return !widens_ && element_step_ == source_size_; }
  void RunPadded(std::byte* tile, std::byte* source, int64_t lines) const;
  void Read(const Runs& to, const Runs& from, int64_t rows, int64_t length) const;
  void ReadSpaced(const Runs& to, const Runs& from, int64_t rows, int64_t length) const;
  void FoldTaps(const Runs& to, const Taps& taps) const;
  void FoldPacked(const Runs& to, const Taps& taps) const;
  void FoldAcross(const Runs& to, const Taps& taps) const;

  // In window_slide.cc.
  void PlanSlide();
  int64_t SlideBufferBytes(int64_t rows, int64_t columns) const;
  void Slide(std::byte* tile, std::byte* line, Range outputs, int64_t width,
             std::byte* scratch) const;

  const Reducer* reducer_;
  WindowDim dim_;
  int64_t outer_;
  int64_t inner_;

  bool cold_ = false;
  bool widens_ = false;
  int64_t source_size_;
  int64_t element_step_;  // These three are the source's, in bytes.
  int64_t row_step_;
  int64_t line_step_;

  int64_t padded_size_ = 0;  // Of a line, if RunPadded suits it.
  bool slides_ = false;
  int64_t slide_spacing_ = 1;  // Of the taps that are left after regrouping.
  int64_t slide_taps_ = 1;
};

}  // namespace tensorops
