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

// Pairs of runs, as element offsets from the two tensors' origins.
struct IndexBatch {
  int64_t count = 0;
  int64_t length = 1;  // Of each run.
  const int64_t* table = nullptr;
  const int64_t* dense = nullptr;  // If null: dense_origin + i * dense_step.
  int64_t dense_origin = 0;
  int64_t dense_step = 0;
  // Null if all are inside the table. The offset of one that is not is that of its clamped window.
  const uint8_t* inside = nullptr;
  int64_t position = 0;         // Of the first pair, in the walk's order.
  PrefetchStream next_indices;  // Those that the next batch is likely to have.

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

// Room for some of a batch's pairs.
struct IndexBatchStorage {
  // Those whose `mask` byte is set. `batch` may lie in this storage.
  IndexBatch Keep(const IndexBatch& batch, const uint8_t* mask);

  // Those inside the table.
  IndexBatch KeepInside(const IndexBatch& batch) {
    return batch.inside ? Keep(batch, batch.inside) : batch;
  }

  alignas(kCacheLine) int64_t table[kBatchSize + kBatchSlack];
  alignas(kCacheLine) int64_t dense[kBatchSize];
};

// The innermost axis is decoded a vector at a time. Where it is short, it and its like are unrolled
// into a pattern of offsets, one `unit`, and the next axis out takes its place.
class IndexWalk {
 public:
  explicit IndexWalk(IndexSpace&& space);

  const IndexSpace& space() const { return space_; }
  int64_t units() const { return units_; }
  int64_t unit_positions() const { return unit_positions_; }

  // Visits the positions of `units` in order. Thread-safe.
  void ForEachBatch(Range units, absl::FunctionRef<void(const IndexBatch&)> visit) const;

  // The same for a long stretch, which an interrupt stops.
  absl::Status Traverse(Range units, const Context& context,
                        absl::FunctionRef<void(const IndexBatch&)> visit) const;

 private:
  struct Buffers;

  // Which of a line's positions have indices of their own.
  enum class IndexReuse : uint8_t {
    kNone,
    kFirstUnit,  // The other units repeat it.
    kOnePerUnit,
    kOnePerLine,
  };

  absl::Span<const Axis> outer() const { return {space_.axes.data(), outer_count_}; }
  void MakePattern(int operand);

  // Decodes `units` along one line into the buffers, from `at` on. Returns whether any is outside.
  bool Decode(const Offsets& start, int64_t units, Buffers& buffers, int64_t at) const;
  bool DecodeTable(const Offsets& start, int64_t units, bool clamps, int64_t* table) const;
  void WriteOffsets(int operand, int64_t start, int64_t count, int64_t* offsets) const;
  Runs IndicesAt(int64_t start) const;
  void MarkInside(int64_t start, int64_t position, int64_t count, Buffers& buffers,
                  int64_t at) const;

  IndexSpace space_;
  size_t outer_count_ = 0;  // Of the axes outside the line.
  Axis line_;
  int64_t units_ = 1;
  int64_t unit_positions_ = 1;
  int64_t batch_units_ = kBatchSize;
  // For each operand, the offsets of a batch's positions along a line; or, if null, their spacing.
  std::array<std::unique_ptr<int64_t[]>, 3> patterns_;
  Offsets steps_ = {};
  IndexReuse index_reuse_ = IndexReuse::kNone;
  bool dense_is_linear_ = true;
  bool nothing_fits_;
};

}  // namespace tensorops
