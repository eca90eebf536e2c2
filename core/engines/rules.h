// The rules that steer the engines. Enum numbers are those of the wire protocol, and kDefault is
// what the protocol's UNSPECIFIED means.
#pragma once

#include <cstdint>
#include <optional>

#include "core/engines/combiner.h"
#include "core/engines/computation.h"

namespace tensorops {

enum class OutOfBounds : uint8_t {
  kError = 1,
  kClamp,
  kDrop,
  kDropWindow,
  kFill,
  kDefault = kError
};

struct IndexRule {
  bool wrap_negative = false;
  OutOfBounds out_of_bounds = OutOfBounds::kError;
};

// How a scatter combines its updates with the target's old values.
struct UpdateRule {
  Combiner combiner = Combiner::kDefault;
  bool exclude_self = false;
  std::optional<Computation> computation;
};

struct Uniform {
  double low = 0;
  double high = 1;

  void ForEachField(this auto& self, auto&& visit) {
    visit("low", self.low);
    visit("high", self.high);
  }
};

struct Normal {
  double mean = 0;
  double stddev = 1;

  void ForEachField(this auto& self, auto&& visit) {
    visit("mean", self.mean);
    visit("stddev", self.stddev);
  }
};

}  // namespace tensorops
