// The rules that steer the engines. Enum numbers are those of the wire protocol, and kDefault is
// what the protocol's UNSPECIFIED means.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor/dtype.h"

namespace tensorops {

enum class OutOfBounds : uint8_t { kError = 1, kClamp, kDrop, kDropWindow, kFill, kDefault = kError };

struct IndexRule {
  bool wrap_negative = false;
  OutOfBounds out_of_bounds = OutOfBounds::kError;
};

enum class Combiner : uint8_t {
  kDefault,  // The operation's own: kReplace or kAdd.
  kReplace,
  kAdd,
  kSubtract,
  kMultiply,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kMean,
};

enum class Select : uint8_t { kGe = 1, kGt, kLe, kLt, kDefault = kGe };

enum class Opcode : uint8_t {
  kConstant = 1,
  kConvert,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kNegate,
  kAbs,
  kSqrt,
  kMin,
  kMax,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kSelect,
  kAnd,
  kOr,
  kXor,
  kNot,
  kShiftLeft,
  kShiftRight,
};

using Constant = std::variant<int64_t, uint64_t, double, std::complex<double>>;

struct Instruction {
  std::string name;
  Opcode op = Opcode::kConstant;
  std::vector<std::string> operands;  // "old0", "new0", "old1", ... or earlier instructions.
  std::optional<Dtype> dtype;         // Needed by kConstant and kConvert.
  Constant value;
};

// A user's own combiner, from N old and N new values to N values.
struct Computation {
  static constexpr size_t kMaxInstructions = 256;

  std::vector<Instruction> instructions;
  std::vector<std::string> results;
};

// How a scatter combines its updates with what is there.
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
