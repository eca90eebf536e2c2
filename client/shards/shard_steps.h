// One shard's share of a step, and how the shares of a read become its result.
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
  std::string prefix;  // Of its names, so that several pieces can share a request.
  std::vector<Step> steps;
  std::vector<client::Input> inputs;

  // For a read: its output, which is this many rows of Read::joined.
  Name output;
  int64_t rows = 0;

  // No name, for an operand that is left out.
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

struct ShardedRead {
  TensorType type;  // Of the result.
  ShardStepsList per_shard;
  TensorType joined;  // The pieces' outputs, one after another.

  // Makes the result. Unset if the joined elements are the result's already.
  std::function<absl::StatusOr<Tensor>(const Tensor& joined)> stitch;

  // A result that needs no shard.
  static ShardedRead Of(const Tensor& result) {
    return {.type = result.type(),
            .joined = {result.dtype(), {0}},
            .stitch = [result](const Tensor& /*joined*/) { return result; }};
  }
};

}  // namespace tensorops::shards
