// Decodes indices into offsets, a batch at a time. It applies the out-of-bounds rules.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "core/engines/index/index_space.h"
#include "core/engines/vector/runs.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// A batch of pairs. A pair is a run of the table and the run of the dense tensor that goes with it,
// each given as an element offset from its tensor's origin.
struct IndexBatch {
  int64_t count = 0;
  int64_t length = 1;  // The elements in each run.
  const int64_t* table = nullptr;
  const int64_t* dense = nullptr;  // If null, offset i is dense_origin + i * dense_step.
  int64_t dense_origin = 0;
  int64_t dense_step = 0;
  // For each pair, whether it is inside the table; null if all are. A pair that is outside has the
  // table offset of its clamped window.
  const uint8_t* inside = nullptr;
  int64_t position = 0;         // The first pair's position in the walk.
  PrefetchStream next_indices;  // Where the next batch's indices are likely to be.

  Runs TableRuns(const Tensor& tensor, bool cold) const {
    return {tensor.data(), tensor.element_size(), table, cold, false, {next_indices}};
  }
  Runs DenseRuns(const Tensor& tensor, bool cold) const {
    const int64_t size = tensor.element_size();
    if (dense != nullptr) return {tensor.data(), size, dense, cold};
    return {tensor.data() + dense_origin * size, dense_step * size, nullptr, cold};
  }
  int64_t DenseAt(int64_t i) const { return dense ? dense[i] : dense_origin + i * dense_step; }
};

// Storage for a filtered copy of a batch.
struct IndexBatchStorage {
  // Returns the pairs whose `mask` byte is set. `batch` may itself lie in this storage.
  IndexBatch Keep(const IndexBatch& batch, const uint8_t* mask);

  // Returns the pairs that are inside the table.
  IndexBatch KeepInside(const IndexBatch& batch) {
    return batch.inside ? Keep(batch, batch.inside) : batch;
  }

  alignas(kCacheLine) int64_t table[kBatchSize + kBatchSlack];
  alignas(kCacheLine) int64_t dense[kBatchSize];
};

// Visits the pairs of an IndexSpace in batches. The innermost axis, the `line`, is decoded with
// vector instructions. Short inner axes would waste those, so they are unrolled into a fixed
// pattern of offsets, a `unit`, and the next axis out becomes the line. Callers divide a walk among
// threads by ranges of units.
class IndexWalk {
 public:
  explicit IndexWalk(IndexSpace&& space);

  const IndexSpace& space() const { return space_; }
  int64_t units() const { return units_; }
  int64_t unit_positions() const { return unit_positions_; }

  // Visits the positions of `units` in order. Thread-safe.
  void ForEachBatch(Range units, absl::FunctionRef<void(const IndexBatch&)> visit) const;

  // As ForEachBatch, but polls the context's interrupt on the way and returns its error.
  absl::Status Traverse(Range units, const Context& context,
                        absl::FunctionRef<void(const IndexBatch&)> visit) const;

 private:
  struct Buffers;

  // How the positions along a line share indices, which then need decoding only once.
  enum class IndexReuse : uint8_t {
    kNone,
    kFirstUnit,  // Every unit has the indices of the first.
    kOnePerUnit,
    kOnePerLine,
  };

  absl::Span<const Axis> outer() const { return {space_.axes.data(), outer_count_}; }
  void MakePattern(int operand);

  // Decodes `units` along one line into the buffers, from entry `at` on. Returns whether any pair
  // is outside the table.
  bool Decode(const Offsets& start, int64_t units, Buffers& buffers, int64_t at) const;
  bool DecodeTable(const Offsets& start, int64_t units, bool clamps, int64_t* table) const;
  void WriteOffsets(int operand, int64_t start, int64_t count, int64_t* offsets) const;
  Runs IndicesAt(int64_t start) const;
  void MarkInside(int64_t start, int64_t position, int64_t count, Buffers& buffers,
                  int64_t at) const;

  IndexSpace space_;
  size_t outer_count_ = 0;  // How many axes are outside the line.
  Axis line_;
  int64_t units_ = 1;
  int64_t unit_positions_ = 1;
  int64_t batch_units_ = kBatchSize;
  // For each of kTable, kDense and kIndex: the offsets of a batch's positions along a line. Where
  // that is null, the positions are evenly spaced, `steps_` apart.
  std::array<std::unique_ptr<int64_t[]>, 3> patterns_;
  Offsets steps_ = {};
  IndexReuse index_reuse_ = IndexReuse::kNone;
  bool dense_is_linear_ = true;
  bool nothing_fits_;
};

}  // namespace tensorops
