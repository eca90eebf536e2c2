// Sorts a walk's pairs into buckets by their place in the table, and keeps their order within each.
// Pairs that share a table element share a bucket, so threads can take a bucket each.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/engines/index/index_walk.h"
#include "core/parallel/context.h"

namespace tensorops {

// Assigns each run of the table to one of several owners, by a hash of its offset.
class Ownership {
 public:
  static constexpr int kMostOwners = 4096;

  // An owner gets blocks of about `granule` adjacent elements, to keep threads off each other's
  // cache lines.
  Ownership(const IndexSpace& space, int64_t granule, int owners);

  int owners() const { return owners_; }
  void Assign(const IndexBatch& batch, uint16_t* assigned) const;
  void Mark(const IndexBatch& batch, int owner, uint8_t* mask) const;

 private:
  const int64_t* Keys(const IndexBatch& batch, int64_t* storage) const;

  int64_t stretch_;
  int shift_;
  int owners_;
};

class Partition {
 public:
  // Returns an empty partition with room for `capacity` pairs.
  static absl::StatusOr<Partition> Allocate(int64_t capacity, const Ownership& ownership,
                                            const Context& context);

  // If a run of `dense` is no larger than its 8-byte offset, makes the buckets hold copies of the
  // runs in place of the offsets, so that they are later read in order. Returns the tensor that the
  // buckets' dense offsets refer to: those copies, or else `dense`.
  Tensor InlineUpdates(const Tensor& dense, int64_t run_length);

  // Replaces the buckets' contents with the pairs of `units` that are inside the table. Returns
  // whether any pair was outside.
  absl::StatusOr<bool> Fill(const IndexWalk& walk, Range units, const Context& context);

  int buckets() const { return ownership_.owners(); }
  IndexBatch Bucket(int64_t bucket) const;

  // A bucket's table offsets, for a caller that overwrites them.
  int64_t* MutableTable(int64_t bucket) const { return table() + starts_[bucket]; }

 private:
  Partition(Tensor pairs, const Ownership& ownership)
      : pairs_(std::move(pairs)), ownership_(ownership) {}

  int64_t* table() const { return pairs_.span<int64_t>().data(); }
  int64_t* dense() const { return table() + pairs_.shape()[1]; }

  Tensor pairs_;
  Tensor inlined_;
  Ownership ownership_;
  std::vector<int64_t> starts_;
  int64_t length_ = 1;
};

}  // namespace tensorops
