#include "core/engines/scatter/partition.h"

#include <atomic>
#include <bit>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"

namespace tensorops {

Ownership::Ownership(const IndexSpace& space, int64_t granule, int owners)
    : stretch_(space.overlap_stretch),
      shift_(std::countr_zero(
          std::bit_floor(std::max<uint64_t>(granule / std::max<int64_t>(stretch_, 1), 1)))),
      owners_(std::min(owners, kMostOwners)) {}

const int64_t* Ownership::Keys(const IndexBatch& batch, int64_t* storage) const {
  if (stretch_ == 0) return batch.table;
  DivideAll(storage, batch.table, stretch_, batch.count);
  return storage;
}

void Ownership::Assign(const IndexBatch& batch, uint16_t* assigned) const {
  int64_t storage[kBatchSize];
  AssignOwners(assigned, Keys(batch, storage), shift_, owners_, batch.count);
}

void Ownership::Mark(const IndexBatch& batch, int owner, uint8_t* mask) const {
  int64_t storage[kBatchSize];
  MarkOwned(mask, Keys(batch, storage), shift_, owners_, owner, batch.count);
}

absl::StatusOr<Partition> Partition::Allocate(int64_t capacity, const Ownership& ownership,
                                              const Context& context) {
  ASSIGN_OR_RETURN(Tensor pairs,
                   Tensor::Allocate({Dtype::kI64, {2, capacity}}, *context.allocator));
  return Partition(std::move(pairs), ownership);
}

Tensor Partition::InlineUpdates(const Tensor& dense, int64_t run_length) {
  constexpr int64_t kRoom = sizeof(int64_t);
  if (run_length * dense.element_size() > kRoom) return dense;
  inlined_ = dense;
  const int64_t count = pairs_.shape()[1] * kRoom / dense.element_size();
  return {dense.dtype(), {{count}, {1}, count}, pairs_.buffer()};
}

// A counting sort. Decoding the indices twice costs less than keeping them in between.
absl::StatusOr<bool> Partition::Fill(const IndexWalk& walk, Range units, const Context& context) {
  const int64_t unit_cost = walk.unit_positions() * 2 * kRunCost;
  const int64_t work = SaturatingProduct(units.size(), unit_cost);
  const int64_t chunks = context.Parallelism(units.size(), unit_cost);
  const int64_t row = CeilDiv(buckets(), 16) * 16;  // Each chunk's counters fill whole cache lines.
  std::vector<int64_t> places(chunks * row);
  std::atomic<bool> dropped = false;
  // Calls place(batch, its pairs' buckets, each bucket's next place) for each batch of each chunk.
  const auto pass =
      [&](absl::FunctionRef<void(const IndexBatch&, const uint16_t*, int64_t*)> place) {
        return context.TryTasks(
            chunks,
            [&](int64_t chunk, int /*worker*/) {
              const Range part = Range::Part(units.size(), chunk, chunks);
              IndexBatchStorage storage;
              return walk.Traverse({units.begin + part.begin, units.begin + part.end}, context,
                                   [&](const IndexBatch& decoded) {
                                     if (decoded.inside != nullptr) dropped = true;
                                     const IndexBatch batch = storage.KeepInside(decoded);
                                     uint16_t assigned[kBatchSize];
                                     ownership_.Assign(batch, assigned);
                                     place(batch, assigned, &places[chunk * row]);
                                   });
            },
            work);
      };

  // With one bucket and one chunk there is nothing to count: the pairs stay in their order.
  if (buckets() > 1 || chunks > 1) {
    RETURN_IF_ERROR(pass([](const IndexBatch& batch, const uint16_t* assigned, int64_t* counts) {
      for (const uint16_t bucket : absl::MakeSpan(assigned, batch.count)) ++counts[bucket];
    }));
  }
  starts_.assign(1, 0);
  int64_t total = 0;
  for (int bucket = 0; bucket < buckets(); ++bucket) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      total += std::exchange(places[chunk * row + bucket], total);
    }
    starts_.push_back(total);
  }
  RETURN_IF_ERROR(pass([this](const IndexBatch& given, const uint16_t* assigned, int64_t* next) {
    // The places are computed in a loop of their own. In the loop below, each increment would wait
    // for the addresses of the stores before it.
    const IndexBatch batch = given;
    int64_t places[kBatchSize];
    for (int64_t i = 0; i < batch.count; ++i) places[i] = next[assigned[i]]++;
    int64_t* const tables = table();
    int64_t* const denses = dense();
    const int64_t bytes = inlined_ ? batch.length * inlined_.element_size() : 8;
    for (int64_t i = 0; i < batch.count; ++i) {
      // Each bucket is a stream of writes, and there are more than the hardware prefetcher can
      // follow.
      Prefetch(AsBytes(tables + places[i]) + 2 * kCacheLine);
      Prefetch(AsBytes(denses) + places[i] * bytes + kCacheLine);
      tables[places[i]] = batch.table[i];
    }
    if (inlined_) {
      return MoveRuns({AsBytes(denses), bytes, places}, batch.DenseRuns(inlined_, false),
                      batch.count, bytes);
    }
    for (int64_t i = 0; i < batch.count; ++i) denses[places[i]] = batch.DenseAt(i);
  }));
  starts_.back() = places[(chunks - 1) * row + buckets() - 1];
  length_ = walk.space().run_length;
  return dropped.load();
}

IndexBatch Partition::Bucket(int64_t bucket) const {
  const int64_t start = starts_[bucket];
  return {starts_[bucket + 1] - start,          length_,         table() + start,
          inlined_ ? nullptr : dense() + start, start * length_, length_};
}

}  // namespace tensorops
