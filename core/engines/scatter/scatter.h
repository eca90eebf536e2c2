// The scatter engine. At any thread count, it gives the bits that one thread would give by applying
// the updates in index order.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/engines/index/addressing.h"
#include "core/engines/rules.h"
#include "core/engines/scatter/destination.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Combines updates[i], of the dense shape of `addressing`, into targets[i]. The targets share a
// layout, which is contiguous if there are indices. `init_value`, if set, is combined first into
// each touched element of a single target. The default combiner is kReplace.
absl::Status ScatterInto(absl::Span<const Destination> targets, absl::Span<const Tensor> updates,
                         const Addressing& addressing, const UpdateRule& rule,
                         const Tensor& init_value, const Context& context);

}  // namespace tensorops
