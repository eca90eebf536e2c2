// Spreads a scatter over threads so that it gives the bits that one thread would.
//
// Each table element has one owner, which meets that element's updates in index order. There are
// three ways to divide the table, tried in turn:
// - Along an axis whose positions never meet, such as a batch or the columns. This costs nothing.
// - By a hash of the place in the table, with each of a few threads reading every index.
// - By that hash, after partitioning the indices. The work then does not grow with the thread
// count.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/kernels/index_walk.h"
#include "core/kernels/partition.h"

namespace tensorops {

class Router {
 public:
  // Takes pairs that are inside the table, and the worker that is calling.
  using Sink = absl::FunctionRef<void(const Batch&, int)>;

  // `effort` is a sink's work on an element, in bytes moved.
  Router(IndexSpace&& space, const Tensor& table, int64_t effort, const Context& context);

  // Allocates all that Run needs.
  absl::Status Reserve(const Context& context);

  int workers() const { return workers_; }
  int64_t run_length() const { return walk_.space().run_length; }

  // Returns whether any pair was outside the table.
  absl::StatusOr<bool> Run(Sink sink, const Context& context);

 private:
  void ChooseSplit(int64_t element_size, const Tuning& tuning);
  absl::StatusOr<bool> RunPartitioned(Sink sink, const Context& context);

  IndexWalk walk_;
  int64_t work_;
  int workers_ = 1;
  int64_t tasks_ = 1;
  std::optional<size_t> split_axis_;
  std::optional<Ownership> ownership_;
  std::optional<Partition> partition_;
  int64_t round_units_ = 0;
};

}  // namespace tensorops
