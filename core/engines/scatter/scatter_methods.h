// The scatter engine's methods, and what they share.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/engines/index/index_space.h"
#include "core/engines/map/function.h"
#include "core/engines/map/reducer.h"
#include "core/engines/scatter/partition.h"
#include "core/engines/scatter/router.h"
#include "core/engines/scatter/scatter.h"
#include "core/engines/scatter/target_slots.h"

namespace tensorops {

// A scatter whose tensors are not empty.
struct ScatterCall {
  absl::Span<const Destination> targets;
  absl::Span<const Tensor> updates;  // All with the same strides.
  const Addressing& addressing;
  bool exclude_self;
  const Tensor& init_value;
  const Context& context;
  bool clips = false;  // Windows that are partly outside keep the elements that are inside.

  const Tensor& target() const { return targets.front().tensor; }

  IndexSpace Space(const Layout& table, bool runs_may_overlap) const;

  // The last step before a first write. Returns the context to write with. `checked` says that
  // Finish has already seen every index.
  absl::StatusOr<Context> Begin(bool checked = false) const;

  // Prepares the router, and begins.
  absl::StatusOr<Context> Begin(Router& router) const;

  // Given whether any pair was outside the table: the error, if the rule makes that one.
  absl::Status Finish(absl::StatusOr<bool> dropped) const;

  // Begins, and calls visit(bucket, slots, worker) for groups of pairs that share no table element.
  // In `bucket`, the table offsets have been replaced by their slots' numbers.
  absl::Status ForEachGroup(
      int64_t accumulator_size,
      absl::FunctionRef<void(const IndexBatch&, TargetSlots&, int)> visit) const;
};

// kReplace, for a null `reducer`, and the combiners that need only the target to accumulate in.
absl::Status ScatterDirectly(const ScatterCall& call, const Reducer* reducer);

// Those that need wider accumulators, counts, or to know an element's first update.
absl::Status ScatterThroughAccumulators(const ScatterCall& call, const Reducer& reducer);

absl::Status ScatterWithFunction(const ScatterCall& call, const Function& function);

}  // namespace tensorops
