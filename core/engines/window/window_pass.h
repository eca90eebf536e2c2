// Reduces windows along one dimension of an array.
//
// The order of the arithmetic follows from the shapes alone, so it is the same for every
// instruction set, and however the output is cut into tiles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engines/map/function.h"
#include "core/engines/map/reducer.h"
#include "core/engines/vector/runs.h"
#include "core/engines/window/window.h"

namespace tensorops {

// Reduces a source of shape [outer, dim.size, inner] to accumulators of shape [outer, dim.count,
// inner]. A `row` is `inner` values, and a `line` is the rows at one index of `outer`.
class WindowPass {
 public:
  // At first the pass expects a source of row-major accumulators, as an earlier pass writes.
  WindowPass(const Reducer& reducer, int64_t outer, const WindowDim& dim, int64_t inner);

  // Makes the pass read the operand's elements instead of accumulators. Returns
  // false, and changes nothing, unless three strides describe its layout and a tile can be read in
  // memory order. If there is a `function`, the reducer gets its result in place of each element.
  bool ReadElements(const Tensor& operand, const Function* function, bool cold);

  const Function* function() const { return function_; }
  // Returns the pass as one worker runs it, with that worker's registers for the function.
  WindowPass WithRegisters(std::byte* registers) const;

  int64_t inner() const { return inner_; }
  int64_t line_rows() const { return dim_.count; }
  int64_t rows() const { return outer_ * dim_.count; }

  // The fewest rows that a tile should have. A smaller one would repeat much of its neighbour's
  // work.
  int64_t least_rows() const;
  // The work for one output, in taps.
  int64_t effort() const;
  int64_t ScratchBytes(int64_t rows, int64_t columns) const;

  // Writes these rows and columns of the output to `tile`, contiguously. `source` is the whole
  // array.
  void Run(std::byte* tile, std::byte* source, Range rows, Range columns, std::byte* scratch) const;

 private:
  // The inputs of `rows` outputs of `length` elements. Each output combines `taps` rows of the
  // source, `tap_step` bytes apart, starting at its entry of `from`.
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
  bool RowsAreAccumulators() const { return !converts_ && element_step_ == source_size_; }
  void RunPadded(std::byte* tile, std::byte* source, int64_t lines) const;
  void Read(const Runs& to, const Runs& from, int64_t rows, int64_t length) const;
  void ReadMapped(const Runs& to, const Runs& from, int64_t rows, int64_t length) const;
  void ReadSpaced(const Runs& to, const Runs& from, int64_t rows, int64_t length) const;
  void FoldTaps(const Runs& to, const Taps& taps) const;
  void FoldPacked(const Runs& to, const Taps& taps) const;
  void FoldAcross(const Runs& to, const Taps& taps) const;

  // Van Herk's method for long windows, defined in window_slide.cc.
  void PlanSlide();
  int64_t SlideBufferBytes(int64_t rows, int64_t columns) const;
  void Slide(std::byte* tile, std::byte* line, Range outputs, int64_t width,
             std::byte* scratch) const;

  const Reducer* reducer_;
  WindowDim dim_;
  int64_t outer_;
  int64_t inner_;

  bool cold_ = false;
  bool converts_ = false;  // The source's elements are not accumulators as they stand.
  const Function* function_ = nullptr;
  std::byte* registers_ = nullptr;
  int64_t source_size_;
  int64_t element_step_;  // These three steps are the source's, in bytes.
  int64_t row_step_;
  int64_t line_step_;

  int64_t padded_size_ = 0;  // The rows in a padded line, or 0 if RunPadded is not to be used.
  bool slides_ = false;
  // The spacing and the number of the taps that are left after Slide has combined near ones in
  // fours.
  int64_t slide_spacing_ = 1;
  int64_t slide_taps_ = 1;
};

}  // namespace tensorops
