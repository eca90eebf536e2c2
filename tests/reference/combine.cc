#include "tests/reference/combine.h"

#include <cmath>
#include <map>
#include <string>
#include <utility>

namespace tensorops::reference {
namespace {

Scalar Identity(Combiner combiner, Dtype dtype) {
  const auto either = [&](double inexact, Integer (*exact)(Dtype)) {
    return IsInexact(dtype) ? FromFloat(dtype, inexact, inexact) : FromInteger(dtype, exact(dtype));
  };
  switch (combiner) {
    case Combiner::kAdd:
      return FromFloat(dtype, -0.0, -0.0);
    case Combiner::kMultiply:
      return FromInteger(dtype, 1);
    case Combiner::kMin:
      return either(INFINITY, Highest);
    case Combiner::kMax:
      return either(-INFINITY, Lowest);
    case Combiner::kAnd:
      return FromInteger(dtype, -1);
    default:
      return Zero(dtype);
  }
}

Scalar Combine(Combiner combiner, const Scalar& old_value, const Scalar& new_value) {
  static const std::map<Combiner, Opcode> kOpcodes = {{Combiner::kAdd, Opcode::kAdd},
                                                      {Combiner::kSubtract, Opcode::kSubtract},
                                                      {Combiner::kMultiply, Opcode::kMultiply},
                                                      {Combiner::kMin, Opcode::kMin},
                                                      {Combiner::kMax, Opcode::kMax},
                                                      {Combiner::kAnd, Opcode::kAnd},
                                                      {Combiner::kOr, Opcode::kOr},
                                                      {Combiner::kXor, Opcode::kXor}};
  if (combiner == Combiner::kReplace) return new_value;
  return Compute(kOpcodes.at(combiner), old_value, new_value);
}

// Returns the mean of `start`, if it is set, and the values. A float sum starts from `zero`, which
// is +0 or -0.
Scalar Mean(Dtype dtype, double zero, const std::optional<Scalar>& start, Scalars values) {
  if (start) values.insert(values.begin(), *start);
  const int64_t count = std::ssize(values);
  if (count == 0) return Zero(dtype);
  if (IsInexact(dtype)) {
    const Dtype accumulator = AccumulatorOf(Combiner::kMean, dtype);
    const Scalar sum =
        Fold(Combiner::kAdd, accumulator, FromFloat(accumulator, zero, zero), values);
    return FromFloat(dtype, sum.real / static_cast<double>(count),
                     sum.imag / static_cast<double>(count));
  }
  Integer sum = 0;
  for (const Scalar& value : values) sum += value.integer;
  return FromInteger(dtype, sum / count - (sum % count < 0 ? 1 : 0));
}

Scalar ConstantOf(Dtype dtype, const Constant& constant) {
  if (const auto* value = std::get_if<int64_t>(&constant)) return FromInteger(dtype, *value);
  if (const auto* value = std::get_if<uint64_t>(&constant)) return FromInteger(dtype, *value);
  if (const auto* value = std::get_if<double>(&constant)) return FromFloat(dtype, *value);
  const auto& value = std::get<std::complex<double>>(constant);
  return FromFloat(dtype, value.real(), value.imag());
}

Scalar Execute(const Instruction& instruction, const Scalars& operands) {
  switch (instruction.op) {
    case Opcode::kConstant:
      return ConstantOf(instruction.dtype.value(), instruction.value);
    case Opcode::kConvert:
      return ConvertTo(instruction.dtype.value(), operands[0]);
    case Opcode::kSelect:
      return IsNonZero(operands[0]) ? operands[1] : operands[2];
    default:
      return operands.size() == 1 ? Compute(instruction.op, operands[0])
                                  : Compute(instruction.op, operands[0], operands[1]);
  }
}

}  // namespace

Dtype AccumulatorOf(Combiner combiner, Dtype dtype) {
  if (combiner == Combiner::kMean && IsInexact(dtype)) {
    return IsComplex(dtype) ? Dtype::kC128 : Dtype::kF64;
  }
  return IsHalf(dtype) ? Dtype::kF32 : dtype;
}

Scalar Fold(Combiner combiner, Dtype dtype, const std::optional<Scalar>& start,
            const Scalars& values) {
  if (combiner == Combiner::kMean) return Mean(dtype, -0.0, start, values);
  const Dtype accumulator = AccumulatorOf(combiner, dtype);
  Scalar result = start ? ConvertTo(accumulator, *start) : Identity(combiner, accumulator);
  for (const Scalar& value : values) {
    result = Combine(combiner, result, ConvertTo(accumulator, value));
  }
  return ConvertTo(dtype, result);
}

Scalar Reduction(Combiner combiner, Dtype dtype, const std::optional<Scalar>& init_value,
                 const Scalars& values) {
  if (combiner == Combiner::kDefault || combiner == Combiner::kAdd) {
    return Fold(Combiner::kAdd, dtype, init_value.value_or(Zero(dtype)), values);
  }
  if (combiner == Combiner::kMean && !init_value) return Mean(dtype, 0.0, {}, values);
  return Fold(combiner, dtype, init_value, values);
}

Scalars Call(const Computation& computation, const Scalars& old_values, const Scalars& new_values) {
  std::map<std::string, Scalar> named;
  for (size_t i = 0; i < old_values.size(); ++i) {
    named["old" + std::to_string(i)] = old_values[i];
    named["new" + std::to_string(i)] = new_values[i];
  }
  return Call(computation, std::move(named));
}

Scalars Call(const Computation& computation, std::map<std::string, Scalar> named) {
  const auto look_up = [&](const std::vector<std::string>& names) {
    Scalars values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(named.at(name));
    return values;
  };
  for (const Instruction& instruction : computation.instructions) {
    named[instruction.name] = Execute(instruction, look_up(instruction.operands));
  }
  return look_up(computation.results);
}

}  // namespace tensorops::reference
