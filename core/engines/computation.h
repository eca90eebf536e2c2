// A user's own function of elements. The opcodes' numbers are those of the wire protocol.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor/dtype.h"

namespace tensorops {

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
  kExp,
  kLog,
  kPow,
  kFloor,
  kCeil,
  kRound,
  kFloorDivide,
  kRemainder,
};

using Constant = std::variant<int64_t, uint64_t, double, std::complex<double>>;

struct Instruction {
  std::string name;
  Opcode op = Opcode::kConstant;
  std::vector<std::string> operands;  // Arguments or earlier instructions.
  std::optional<Dtype> dtype;         // Needed by kConstant and kConvert.
  Constant value;
};

// A combiner, from N old and N new values to N values, or a function of elements, as in a map.
struct Computation {
  static constexpr size_t kMaxInstructions = 256;

  std::vector<Instruction> instructions;
  std::vector<std::string> results;
};

}  // namespace tensorops
