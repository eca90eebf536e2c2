// The steps that one shard runs for a step on a sharded tensor, and how the shards' outputs become
// the result of a read.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/input.h"
#include "core/program/program.h"

namespace tensorops::shards {

struct ShardSteps {
  int shard = 0;
  // Begins every name made here, so that several ShardSteps can share one request.
  std::string prefix;
  std::vector<Step> steps;
  std::vector<client::Input> inputs;

  // For a read: the name of the output, and how many rows of ShardedRead::joined it makes up.
  Name output;
  int64_t rows = 0;

  // Adds an input, and returns its name. An unset tensor is an operand that is left out, and gets
  // an empty name.
  Name AddInput(Tensor tensor) {
    if (!tensor) return {};
    inputs.push_back({absl::StrCat(prefix, "input", inputs.size()), std::move(tensor)});
    return inputs.back().name;
  }

  Name AddStep(Operation operation) {
    steps.push_back({std::move(operation), {absl::StrCat(prefix, "result", steps.size())}});
    return steps.back().results[0];
  }
};

using ShardStepsList = std::vector<ShardSteps>;

// One read of a sharded tensor: the steps for each shard that takes part, and how to join their
// outputs.
struct ShardedRead {
  TensorType type;  // The type of the result.
  ShardStepsList per_shard;
  TensorType joined;  // The type of the shards' outputs, concatenated along their first dimension.

  // Makes the result from the joined outputs. Unset if they already hold the result's elements in
  // order.
  std::function<absl::StatusOr<Tensor>(const Tensor& joined)> stitch;

  // Returns a read whose result is already known, and which calls no shard.
  static ShardedRead Of(const Tensor& result) {
    return {.type = result.type(),
            .joined = {result.dtype(), {0}},
            .stitch = [result](const Tensor& /*joined*/) { return result; }};
  }
};

}  // namespace tensorops::shards
