// Reduces bags of rows, as torch's embedding_bag does.
#include "core/engines/gather/bag.h"

#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"

namespace tensorops {

absl::Status Bag::Apply(Frame& frame) const {
  const Tensor& table = frame[operand];
  const Bags bags{frame[indices], frame[offsets], frame[weights], index_rule, frame[fill_value]};
  REQUIRE(table.rank() > 0, "operand has rank 0, but must have rows");
  REQUIRE(bags.indices.rank() == (bags.offsets ? 1 : 2), "indices has rank ", bags.indices.rank(),
          ", but must have rank 2, or rank 1 with offsets");
  RETURN_IF_ERROR(CheckIsIndex("indices", bags.indices));
  if (bags.offsets) {
    REQUIRE(bags.offsets.rank() == 1, "offsets has rank ", bags.offsets.rank(),
            ", but must have rank 1");
    RETURN_IF_ERROR(CheckIsIndex("offsets", bags.offsets));
  }
  if (bags.weights) {
    REQUIRE(bags.weights.shape() == bags.indices.shape(), "weights has shape ",
            ToString(bags.weights.shape()), ", but indices has shape ",
            ToString(bags.indices.shape()));
    RETURN_IF_ERROR(CheckDtype("weights", bags.weights, table.dtype()));
    REQUIRE(combiner != Combiner::kMean || !IsInteger(table.dtype()),
            "combiner is MEAN, but a weighted mean of integers could overflow; convert to a float "
            "dtype");
  }
  RETURN_IF_ERROR(CheckIndexRule(index_rule, {OutOfBounds::kError, OutOfBounds::kClamp,
                                              OutOfBounds::kDrop, OutOfBounds::kFill}));
  RETURN_IF_ERROR(CheckScalar("fill_value", bags.fill_value, table.dtype()));
  ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(combiner, table.dtype()));
  if (frame.reads_are_watched()) {
    ASSIGN_OR_RETURN(const Addressing rows, AlongAxis(table.layout(), bags.indices, 0, index_rule));
    RETURN_IF_ERROR(frame.NotifyBeforeRead(rows));
  }
  return frame.Return(
      ReduceBags(table, bags, bags.weights ? reducer.ForWeights() : reducer, frame.context()));
}

}  // namespace tensorops
