#include "client/shards/map.h"

#include <algorithm>
#include <utility>

#include "core/ops/checks.h"

namespace tensorops::shards {
namespace {

const View& ShardedOperand(const Map& map, const Values& values) {
  const auto is_sharded = [&](const Name& name) { return values.ViewOf(name) != nullptr; };
  return *values.ViewOf(*std::ranges::find_if(map.operands, is_sharded));
}

// Gives each shard the map of its own rows as its last step, whose result `output` names.
absl::StatusOr<ShardStepsList> MapEachSegment(const Map& map, const View& view,
                                              const std::string& prefix, Values& values) {
  const View rows = view.AtLeast1D();
  const Dims shape = rows.type().shape;
  ShardStepsList per_shard;
  if (ElementCount(shape) == 0) return per_shard;
  for (const Segment& segment : rows.segments()) {
    ShardSteps& shard_steps = per_shard.emplace_back(rows.StepsFor(segment, prefix));
    Map share = map;
    for (Name& name : share.operands) {
      if (values.ViewOf(name) != nullptr) {
        name = shard_steps.output;
        continue;
      }
      ASSIGN_OR_RETURN(Tensor operand, values.TensorOf(name));
      ASSIGN_OR_RETURN(operand, Broadcast("operands", operand, shape));
      name = shard_steps.AddInput(Unbroadcast(RowsIn(operand, segment.rows)));
    }
    shard_steps.output = shard_steps.AddStep(std::move(share));
  }
  return per_shard;
}

}  // namespace

absl::StatusOr<ShardedRead> SplitMapRead(const Map& map, const TensorType& result,
                                         const std::string& prefix, Values& values) {
  const View& view = ShardedOperand(map, values);
  REQUIRE(result.shape == view.type().shape, "the result has shape ", ToString(result.shape),
          ", but must have that of the sharded operand, ", ToString(view.type().shape));
  ShardedRead read{.type = result, .joined = {result.dtype, view.AtLeast1D().type().shape}};
  ASSIGN_OR_RETURN(read.per_shard, MapEachSegment(map, view, prefix, values));
  return read;
}

absl::StatusOr<ShardStepsList> SplitMapUpdate(const Map& map, const TensorType& result,
                                              Values& values) {
  const View& view = ShardedOperand(map, values);
  REQUIRE(result == view.type(), "the result is ", ToString(result),
          ", but a sharded tensor is updated only in place, and this one is ",
          ToString(view.type()));
  ASSIGN_OR_RETURN(ShardStepsList per_shard, MapEachSegment(map, view, "", values));
  for (ShardSteps& shard_steps : per_shard) {
    shard_steps.steps.back().results = {RowsName(view.table().name)};
    shard_steps.output.clear();
  }
  return per_shard;
}

}  // namespace tensorops::shards
