// The gather engine's reducing form: rows are combined as they are read, and never materialised.
#pragma once

#include "absl/status/statusor.h"
#include "core/engines/map/reducer.h"
#include "core/engines/rules.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

struct Bags {
  Tensor indices;  // 2-D, or 1-D with `offsets`.
  Tensor offsets;
  Tensor weights;  // Optional. It has the shape of `indices`.
  IndexRule rule;
  Tensor fill_value;
};

// Returns one row for each bag: the table's rows that the bag names, combined in index order.
absl::StatusOr<Tensor> ReduceBags(const Tensor& table, const Bags& bags, const Reducer& reducer,
                                  const Context& context);

}  // namespace tensorops
