// Turns a request on whole tensors into steps for the shards. It calls no shard.
//
// The core checks the request against the whole tensors' types, so the rules and the messages are
// those of one server, and a bad request is refused before anything is sent.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/shards/request.h"
#include "client/shards/shard_steps.h"
#include "client/shards/table.h"

namespace tensorops::shards {

// A new tensor, or new values for the whole of one.
struct Creation {
  Name name;
  TensorType type;
  std::optional<Fill> fill;
  client::Input values;  // The values to upload or, with `fill`, its scalar if it has one.
};

// A request, split for the shards. At most one of `reads`, `update` and `creation` is set.
struct Split {
  std::vector<ShardedRead> reads;
  std::vector<std::pair<Name, size_t>> outputs;  // Each output's name, and its index in `reads`.
  ShardStepsList update;
  std::optional<Creation> creation;
};

// `tables` are the stored tensors that exist. They and the request must outlive the result.
absl::StatusOr<Split> SplitRequest(const ShardedRequest& request, const StepKinds& kinds,
                                   const Tables& tables);

// Checks a program as one server would, if it stored the whole of each table.
absl::StatusOr<Plan> CheckOnWholeTensors(const Program& program, std::vector<NamedType> inputs,
                                         const Tables& tables);

}  // namespace tensorops::shards
