// Spreads a scatter over threads so that it gives the bits that one thread would.
//
// Each table element has one owner, which meets that element's updates in index order. There are
// four ways to divide the table, tried in turn:
// - Along an axis whose positions never meet, such as a batch or the columns. This costs nothing.
// - In bands, if the indices are sorted or nearly so.
// - By a hash of the place in the table, with each of a few threads reading every index.
// - By that hash, after partitioning the indices, so that the work does not grow with the threads.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/engines/index/index_walk.h"
#include "core/engines/scatter/bands.h"
#include "core/engines/scatter/partition.h"

namespace tensorops {

class Router {
 public:
  // Applies a batch of pairs, all inside the table. The int is the number of the calling worker.
  using Sink = absl::FunctionRef<void(const IndexBatch&, int)>;

  // `effort` estimates the sink's work on one element, as a number of bytes copied.
  Router(IndexSpace&& space, const Tensor& table, int64_t effort, const Context& context);

  // Does the work that may fail, such as allocating, before Run writes anything. Returns true if
  // that work has also shown every pair to be inside the table.
  absl::StatusOr<bool> Prepare(const Context& context);

  // Optional, after Prepare. Returns the tensor that the sink must read in place of `updates`: when
  // the router partitions, it copies small updates into the buckets, where they are read in order.
  Tensor InlineUpdates(const Tensor& updates) {
    return partition_ ? partition_->InlineUpdates(updates, run_length()) : updates;
  }

  int workers() const { return workers_; }
  int64_t run_length() const { return walk_.space().run_length; }

  // Passes every pair that is inside the table to `sink`. Returns whether any pair was outside.
  absl::StatusOr<bool> Run(Sink sink, const Context& context);

 private:
  void ChooseSplit(int64_t element_size, const Tuning& tuning);
  absl::StatusOr<bool> RunBands(Sink sink, const Context& context);
  absl::StatusOr<bool> RunPartitioned(Sink sink, const Context& context);

  IndexWalk walk_;
  int64_t work_;
  int workers_ = 1;
  int64_t tasks_ = 1;
  std::optional<size_t> split_axis_;
  bool tries_bands_ = false;
  std::optional<Bands> bands_;
  std::optional<Ownership> ownership_;
  std::optional<Partition> partition_;
  int64_t round_units_ = 0;
};

}  // namespace tensorops
