// Combines one element for each index, as torch.scatter_reduce does.
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status DenseScatter::Apply(Frame& frame) const {
  ASSIGN_OR_RETURN(const Addressing& addressing,
                   AlongDim(frame[input], frame[index], dim, index_rule));
  const Dims& shape = frame[index].shape();
  Layout used = frame[src].layout();
  REQUIRE(used.rank() == frame[index].rank(), "src has rank ", used.rank(), ", but index has rank ",
          shape.size());
  for (int d = 0; d < used.rank(); ++d) {
    REQUIRE(shape[d] <= used.shape[d], "index dimension ", d, " has size ", shape[d],
            ", but src dimension ", d, " has size ", used.shape[d]);
  }
  used.shape = shape;
  return CheckAndScatter(frame.destination(), "src", frame[src].View(used), addressing, update_rule,
                         frame.context(), frame[init_value]);
}

}  // namespace tensorops
