// Divides a scatter's table into bands of consecutive offsets, one for each thread. This suits a
// walk that moves steadily through the table, as one over sorted indices does: a band's thread then
// reads little but its own part of the walk.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/engines/index/index_walk.h"
#include "core/parallel/context.h"

namespace tensorops {

class Bands {
 public:
  // Guesses, from a few samples, whether the walk's table offsets ascend.
  static bool LooksSorted(const IndexWalk& walk);

  // Reads the whole walk to choose the bands' edges. The walk must outlive the result.
  static absl::StatusOr<Bands> Build(const IndexWalk& walk, int64_t bands, const Context& context);

  int64_t count() const { return static_cast<int64_t>(edges_.size()) - 1; }
  bool any_outside() const { return any_outside_; }

  // Whether the bands' threads together would read the walk less than twice.
  bool IsWorthwhile() const;

  // Visits a band's pairs that are inside the table, in the walk's order.
  absl::Status Traverse(int64_t band, const Context& context,
                        absl::FunctionRef<void(const IndexBatch&)> visit) const;

 private:
  explicit Bands(const IndexWalk& walk) : walk_(&walk) {}

  Range UnitsOf(int64_t chunk) const;
  bool Overlaps(int64_t band, Range extent) const;

  const IndexWalk* walk_;
  std::vector<Range> extents_;  // The range of table offsets in each chunk of the walk.
  std::vector<int64_t> edges_;  // Band b has the runs that start from edges_[b] to edges_[b + 1].
  bool any_outside_ = false;
};

}  // namespace tensorops
