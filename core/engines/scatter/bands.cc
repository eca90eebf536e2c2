#include "core/engines/scatter/bands.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "core/base/status.h"

namespace tensorops {
namespace {

// A chunk that straddles two bands is read by both, so chunks should be small.
constexpr int64_t kChunksPerBand = 16;
constexpr Range kNothing{INT64_MAX, INT64_MIN + 1};

}  // namespace

bool Bands::LooksSorted(const IndexWalk& walk) {
  constexpr int64_t kSamples = 12;
  bool ascends = true;
  int64_t last = INT64_MIN;
  for (int64_t i = 0; ascends && i < kSamples; ++i) {
    const int64_t unit = std::min(Range::Part(walk.units(), i, kSamples).begin, walk.units() - 1);
    walk.ForEachBatch({unit, unit + 1}, [&](const IndexBatch& batch) {
      ascends = std::exchange(last, batch.table[0]) <= batch.table[0];
    });
  }
  return ascends;
}

absl::StatusOr<Bands> Bands::Build(const IndexWalk& walk, int64_t bands, const Context& context) {
  Bands result(walk);
  const int64_t chunks = std::clamp<int64_t>(walk.units() / bands, 1, kChunksPerBand);
  result.extents_.resize(bands * chunks);
  std::atomic<bool> any_outside = false;
  RETURN_IF_ERROR(context.TryTasks(bands, [&](int64_t band, int /*worker*/) {
    IndexBatchStorage storage;
    for (int64_t chunk = band * chunks; chunk < (band + 1) * chunks; ++chunk) {
      Range extent = kNothing;
      RETURN_IF_ERROR(walk.Traverse(result.UnitsOf(chunk), context, [&](const IndexBatch& decoded) {
        if (decoded.inside != nullptr) any_outside = true;
        const IndexBatch batch = storage.KeepInside(decoded);
        ExtendRange(extent, batch.table, batch.count);
      }));
      result.extents_[chunk] = extent;
    }
    return absl::OkStatus();
  }));
  result.any_outside_ = any_outside;

  // Runs that partly overlap must fall in one band.
  const int64_t stretch = std::max<int64_t>(walk.space().overlap_stretch, 1);
  result.edges_ = {INT64_MIN};
  for (int64_t band = 1; band < bands; ++band) {
    const int64_t least = result.extents_[band * chunks].begin;
    result.edges_.push_back(std::max(result.edges_.back(), least - least % stretch));
  }
  result.edges_.push_back(INT64_MAX);
  return result;
}

bool Bands::IsWorthwhile() const {
  int64_t reads = 0;
  for (int64_t band = 0; band < count(); ++band) {
    reads += std::ranges::count_if(extents_, [&](Range extent) { return Overlaps(band, extent); });
  }
  return reads < 2 * std::ssize(extents_);
}

absl::Status Bands::Traverse(int64_t band, const Context& context,
                             absl::FunctionRef<void(const IndexBatch&)> visit) const {
  const Range own{edges_[band], edges_[band + 1]};
  IndexBatchStorage storage;
  for (int64_t chunk = 0; chunk < std::ssize(extents_); ++chunk) {
    const Range extent = extents_[chunk];
    if (!Overlaps(band, extent)) continue;
    RETURN_IF_ERROR(context.CheckInterrupt());
    RETURN_IF_ERROR(walk_->Traverse(UnitsOf(chunk), context, [&](const IndexBatch& decoded) {
      const IndexBatch batch = storage.KeepInside(decoded);
      if (extent.begin >= own.begin && extent.end <= own.end) return visit(batch);
      alignas(kCacheLine) uint8_t mine[kBatchSize];
      for (int64_t i = 0; i < batch.count; ++i)
        mine[i] = batch.table[i] >= own.begin && batch.table[i] < own.end ? 1 : 0;
      visit(storage.Keep(batch, mine));
    }));
  }
  return absl::OkStatus();
}

Range Bands::UnitsOf(int64_t chunk) const {
  return Range::Part(walk_->units(), chunk, std::ssize(extents_));
}

bool Bands::Overlaps(int64_t band, Range extent) const {
  return std::max(edges_[band], extent.begin) < std::min(edges_[band + 1], extent.end);
}

}  // namespace tensorops
