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

// The arguments of one scatter. None of its tensors is empty.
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

  // Must be called just before the first write. It checks the indices if a failure could not be
  // undone later, calls the targets' before_write, and returns the context to write with. `checked`
  // says that the indices have been checked already.
  absl::StatusOr<Context> Begin(bool checked = false) const;

  // Prepares the router, and then calls Begin.
  absl::StatusOr<Context> Begin(Router& router) const;

  // Turns `dropped`, whether any pair was outside the table, into the call's status: OUT_OF_RANGE
  // if the index rule refuses such a pair.
  absl::Status Finish(absl::StatusOr<bool> dropped) const;

  // Calls Begin, and then visit(bucket, slots, worker) for each of several groups of pairs. No two
  // groups share a table element. In `bucket`, each table offset has been replaced by its slot
  // number in `slots`.
  absl::Status ForEachGroup(
      int64_t accumulator_size,
      absl::FunctionRef<void(const IndexBatch&, TargetSlots&, int)> visit) const;
};

// Scatters with a combiner that can accumulate in the target itself. A null `reducer` means
// kReplace.
absl::Status ScatterDirectly(const ScatterCall& call, const Reducer* reducer);

// Scatters with a combiner that needs wider accumulators, a count of updates, or an init value.
absl::Status ScatterThroughAccumulators(const ScatterCall& call, const Reducer& reducer);

absl::Status ScatterWithFunction(const ScatterCall& call, const Function& function);

}  // namespace tensorops
