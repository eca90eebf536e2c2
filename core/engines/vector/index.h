// Inner loops that turn indices into offsets.
#pragma once

#include <cstdint>

#include "core/engines/vector/runs.h"
#include "core/tensor/dtype.h"

namespace tensorops {

inline constexpr int64_t kBatchSize = 1024;
inline constexpr int64_t kBatchSlack = 8;

// Reads indices of any integer dtype as i64. A u64 past the greatest i64 saturates.
void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count);

// How one entry of an index vector moves a window.
struct IndexScale {
  int64_t wrap = 0;   // Added to a negative index.
  int64_t limit = 0;  // The greatest index whose window is inside.
  int64_t stride = 0;

  int64_t Wrapped(int64_t index) const { return index + (index < 0 ? wrap : 0); }
};

// offsets[i] = base + from[i] + stride * indices[i], with the index wrapped and then clamped.
// `from` may be null, or `offsets` itself. Returns whether any index needed clamping. `count` is at
// most kBatchSize.
bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                const Runs& indices, const IndexScale& scale, int64_t count);

// A faster AddOffsets for indices that need neither wrapping nor clamping. If any index does, it
// returns true, and the offsets are garbage.
bool AddOffsetsUnclamped(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                         const Runs& indices, const IndexScale& scale, int64_t count);

// Whether `count` adjacent indices are all from -scale.wrap to scale.limit. The test is
// conservative: it returns false for any dtype but i32 and i64.
bool SurelyInside(Dtype dtype, const std::byte* indices, const IndexScale& scale, int64_t count);

// Gives each offset one of `owners` owners, by a hash of offset >> shift.
void AssignOwners(uint16_t* assigned, const int64_t* offsets, int shift, int owners, int64_t count);

// Sets mask[i] to whether AssignOwners would give offset i to `owner`.
void MarkOwned(uint8_t* mask, const int64_t* offsets, int shift, int owners, int owner,
               int64_t count);

// Widens `extent` to hold every one of the offsets.
void ExtendRange(Range& extent, const int64_t* offsets, int64_t count);

// quotients[i] = values[i] / divisor, for values from 0 to 2^50: more than memory holds.
void DivideAll(int64_t* quotients, const int64_t* values, int64_t divisor, int64_t count);

// values[i] = first + i * step.
void Iota(int64_t* values, int64_t first, int64_t step, int64_t count);

// values[i] = from[i] + shift.
void Shift(int64_t* values, const int64_t* from, int64_t shift, int64_t count);

// From `period` on, values[i] = values[i - period] + step.
void Repeat(int64_t* values, int64_t period, int64_t step, int64_t count);

// values[i] = starts[i / period] + from[i]. It may touch kBatchSlack more entries of `values` and
// `from`.
void Expand(int64_t* values, const int64_t* starts, const int64_t* from, int64_t period,
            int64_t count);

}  // namespace tensorops
