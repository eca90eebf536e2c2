// Folding values with a built-in combiner or a user's computation.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/engines/rules.h"
#include "tests/reference/scalar.h"

namespace tensorops::reference {

using Scalars = std::vector<Scalar>;

// The dtype in which a combiner keeps its running value. MEAN's integer sums are exact.
Dtype AccumulatorOf(Combiner combiner, Dtype dtype);

// Combines `values` in order into `start`, and rounds once to `dtype`. With no start, it begins
// from the value that leaves the first one as it is, or for MEAN from nothing.
Scalar Fold(Combiner combiner, Dtype dtype, const std::optional<Scalar>& start,
            const Scalars& values);

// Fold as the reductions do it: ADD is the default combiner, and a sum starts from +0 by default.
Scalar Reduction(Combiner combiner, Dtype dtype, const std::optional<Scalar>& init_value,
                 const Scalars& values);

// Runs a computation on arguments that are given by name, or as a combiner's.
Scalars Call(const Computation& computation, std::map<std::string, Scalar> named);
Scalars Call(const Computation& computation, const Scalars& old_values, const Scalars& new_values);

}  // namespace tensorops::reference
