// Random indices, index rules, combiners and computations.
#pragma once

#include <vector>

#include "tests/core/support/case_builder.h"

namespace tensorops::testing {

using Dtypes = std::vector<Dtype>;

IndexRule RandomReadRule(Draw& draw);
IndexRule RandomWriteRule(Draw& draw);

// One entry of an index vector: the size of the dimension it addresses, and of the window there.
struct Addressed {
  int64_t size = 0;
  int64_t window = 1;
};

// Adds random indices whose dimension `vector_dim` has one index for each of `entries`. With one
// entry, `vector_dim` may be past the rank.
Name RandomIndices(CaseBuilder& builder, const Dims& shape, const std::vector<Addressed>& entries,
                   const IndexRule& rule, int64_t vector_dim = INT32_MAX);

// A combiner that is allowed on all the dtypes.
Combiner RandomReducer(Draw& draw, const Dtypes& dtypes);
Combiner RandomCombiner(Draw& draw, const Dtypes& dtypes);

Computation RandomComputation(Draw& draw, const Dtypes& dtypes);
Computation RandomMapComputation(Draw& draw, const Dtypes& operands, const Dtypes& results);
UpdateRule RandomUpdateRule(Draw& draw, const Dtypes& dtypes);

}  // namespace tensorops::testing
