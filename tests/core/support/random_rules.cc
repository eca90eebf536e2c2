#include "tests/core/support/random_rules.h"

#include <algorithm>
#include <string>
#include <utility>

namespace tensorops::testing {
namespace {

using reference::Integer;
using reference::IsComplex;
using reference::IsInexact;

enum class Pattern : uint8_t { kUniform, kSorted, kConsecutive, kAllEqual, kHot };

// Index number `i` of `count`, from 0 to `last`.
int64_t GoodIndex(Draw& draw, Pattern pattern, int64_t i, int64_t count, int64_t last) {
  switch (pattern) {
    case Pattern::kSorted:
      return i * (last + 1) / count;
    case Pattern::kConsecutive:
      return i % (last + 1);
    case Pattern::kAllEqual:
      return last / 2;
    case Pattern::kHot:
      return last / draw.Int(1, 4);
    default:
      return draw.Int(0, last);
  }
}

Integer BoundaryIndex(Draw& draw, const Addressed& entry, Dtype dtype) {
  const int64_t size = entry.size;
  return draw.Among<Integer>({-1, size - entry.window + 1, size, -size, -size - 1,
                              draw.Int(-entry.window, 0), draw.Int(size - entry.window, size),
                              reference::Lowest(dtype), reference::Highest(dtype), Integer{1} << 31,
                              Integer{1} << 32, Integer{1} << 61, Integer{1} << 63});
}

bool Allows(Dtype dtype, Combiner combiner) {
  if (combiner == Combiner::kSubtract || combiner == Combiner::kMean) return dtype != Dtype::kBool;
  return combiner < Combiner::kAnd || !IsInexact(dtype);
}

bool IsRounding(Opcode op) { return op >= Opcode::kFloor && op <= Opcode::kRound; }

// Whether the protocol gives the instruction one exact result on operands of this dtype.
bool Allows(Dtype dtype, Opcode op) {
  if (op == Opcode::kExp || op == Opcode::kLog) return false;
  if (op == Opcode::kSqrt || IsRounding(op)) return KindOf(dtype) == DtypeKind::kFloat;
  if (op == Opcode::kDivide || op == Opcode::kAbs || op >= Opcode::kFloorDivide)
    return dtype != Dtype::kBool && !IsComplex(dtype);
  if (op >= Opcode::kAdd && op <= Opcode::kNegate) return dtype != Dtype::kBool;
  if (op >= Opcode::kShiftLeft) return IsInteger(dtype);
  return op < Opcode::kAnd || !IsInexact(dtype);
}

template <typename Enum>
Enum AllowedBetween(Draw& draw, Enum first, Enum last, const Dtypes& dtypes) {
  while (true) {
    const auto value =
        static_cast<Enum>(draw.Int(std::to_underlying(first), std::to_underlying(last)));
    if (std::ranges::all_of(dtypes, [&](Dtype d) { return Allows(d, value); })) {
      return value;
    }
  }
}

Constant RandomConstant(Draw& draw, Dtype dtype) {
  const Scalar value = draw.Elements(dtype, {}).values[0];
  if (IsComplex(dtype)) return std::complex<double>(value.real, value.imag);
  if (IsInexact(dtype)) return draw.OneIn(2) ? draw.Real(-2, 2) : value.real;
  if (value.integer > INT64_MAX) return static_cast<uint64_t>(value.integer);
  return static_cast<int64_t>(value.integer);
}

class ComputationBuilder {
 public:
  // Each tensor has an argument for each prefix.
  ComputationBuilder(Draw& draw, const Dtypes& dtypes, std::initializer_list<const char*> prefixes)
      : draw_(draw) {
    for (size_t i = 0; i < dtypes.size(); ++i) {
      for (const char* prefix : prefixes)
        values_.emplace_back(prefix + std::to_string(i), dtypes[i]);
    }
  }

  Computation Build(const Dtypes& result_dtypes) && {
    // Float arithmetic is joined into chains, so some computations have long runs of it.
    const bool arithmetic = KindOf(values_[0].second) == DtypeKind::kFloat && draw_.OneIn(3);
    for (int64_t i = draw_.Int(0, arithmetic ? 12 : 6); i > 0; --i) {
      const Dtype dtype = draw_.From(values_).second;
      AddInstruction(
          arithmetic && KindOf(dtype) == DtypeKind::kFloat
              ? draw_.Among({Opcode::kConstant, Opcode::kAdd, Opcode::kSubtract, Opcode::kMultiply,
                             Opcode::kDivide, Opcode::kMin, Opcode::kMax})
              : AllowedBetween(draw_, Opcode::kConstant, Opcode::kRemainder, {dtype}),
          dtype);
    }
    std::vector<std::string> results;
    for (const Dtype dtype : result_dtypes) results.push_back(Value(dtype));
    return {std::move(instructions_), results};
  }

 private:
  void AddInstruction(Opcode op, Dtype dtype) {
    if (op == Opcode::kConstant) {
      Add({.op = op, .dtype = dtype, .value = RandomConstant(draw_, dtype)}, dtype);
    } else if (op == Opcode::kConvert) {
      const Dtype target = draw_.AnyDtype();
      Add({.op = op, .operands = {Value(dtype)}, .dtype = target}, target);
    } else if (op == Opcode::kSelect) {
      Add({.op = op, .operands = {Value(Dtype::kBool), Value(dtype), Value(dtype)}}, dtype);
    } else if ((op >= Opcode::kNegate && op <= Opcode::kSqrt) || op == Opcode::kNot ||
               IsRounding(op)) {
      Add({.op = op, .operands = {Value(dtype)}}, dtype);
    } else {
      const bool compares = op >= Opcode::kEqual && op <= Opcode::kGreaterEqual;
      Add({.op = op, .operands = {Value(dtype), Value(dtype)}}, compares ? Dtype::kBool : dtype);
    }
  }

  // A value of this dtype. It favours the latest, so that few instructions are dead.
  std::string Value(Dtype dtype) {
    auto fitting = values_;
    std::erase_if(fitting, [&](const auto& value) { return value.second != dtype; });
    if (fitting.empty() || (values_.back().second != dtype && draw_.OneIn(4))) {
      return Add({.op = Opcode::kConvert, .operands = {values_.back().first}, .dtype = dtype},
                 dtype);
    }
    return (draw_.OneIn(2) ? fitting.back() : draw_.From(fitting)).first;
  }

  std::string Add(Instruction instruction, Dtype dtype) {
    instruction.name = "t" + std::to_string(instructions_.size());
    values_.emplace_back(instruction.name, dtype);
    instructions_.push_back(std::move(instruction));
    return values_.back().first;
  }

  Draw& draw_;
  std::vector<std::pair<std::string, Dtype>> values_;
  std::vector<Instruction> instructions_;
};

}  // namespace

IndexRule RandomReadRule(Draw& draw) {
  return {draw.OneIn(3),
          draw.Among({OutOfBounds::kError, OutOfBounds::kClamp, OutOfBounds::kFill})};
}

IndexRule RandomWriteRule(Draw& draw) {
  return {draw.OneIn(3), draw.Among({OutOfBounds::kError, OutOfBounds::kClamp, OutOfBounds::kDrop,
                                     OutOfBounds::kDropWindow})};
}

Name RandomIndices(CaseBuilder& builder, const Dims& shape, const std::vector<Addressed>& entries,
                   const IndexRule& rule, int64_t vector_dim) {
  const Dtype dtype = builder.IndexDtype();
  const bool strict = rule.out_of_bounds == OutOfBounds::kError;
  if (builder.chained() && !strict && builder.OneIn(3)) return builder.Operand(dtype, shape);

  Array indices = Array::Filled(shape, reference::Zero(dtype));
  const int64_t count = std::ssize(indices.values);
  const auto pattern =
      builder.Among({Pattern::kUniform, Pattern::kUniform, Pattern::kUniform, Pattern::kSorted,
                     Pattern::kConsecutive, Pattern::kAllEqual, Pattern::kHot});
  const int64_t boundary_rarity = strict ? (builder.OneIn(8) ? count : INT32_MAX)
                                         : builder.Among<int64_t>({3, 10, count, INT32_MAX});
  for (int64_t i = 0; i < count; ++i) {
    const Addressed& entry =
        entries[vector_dim < indices.rank() ? reference::IndexAt(i, shape)[vector_dim] : 0];
    Integer index =
        GoodIndex(builder, pattern, i, count, std::max<int64_t>(entry.size - entry.window, 0));
    if (rule.wrap_negative && index - entry.size >= reference::Lowest(dtype) && builder.OneIn(3)) {
      index -= entry.size;
    }
    if (builder.OneIn(boundary_rarity)) index = BoundaryIndex(builder, entry, dtype);
    indices.values[i].integer =
        std::clamp(index, reference::Lowest(dtype), reference::Highest(dtype));
  }
  return builder.Input(std::move(indices));
}

Combiner RandomCombiner(Draw& draw, const Dtypes& dtypes) {
  if (draw.OneIn(6)) return Combiner::kAdd;
  return AllowedBetween(draw, Combiner::kDefault, Combiner::kMean, dtypes);
}

Combiner RandomReducer(Draw& draw, const Dtypes& dtypes) {
  while (true) {
    const Combiner combiner = RandomCombiner(draw, dtypes);
    if (combiner != Combiner::kReplace && combiner != Combiner::kSubtract) return combiner;
  }
}

Computation RandomComputation(Draw& draw, const Dtypes& dtypes) {
  return ComputationBuilder(draw, dtypes, {"old", "new"}).Build(dtypes);
}

Computation RandomMapComputation(Draw& draw, const Dtypes& operands, const Dtypes& results) {
  return ComputationBuilder(draw, operands, {"x"}).Build(results);
}

UpdateRule RandomUpdateRule(Draw& draw, const Dtypes& dtypes) {
  if (draw.OneIn(5)) return {.computation = RandomComputation(draw, dtypes)};
  return {RandomCombiner(draw, dtypes), draw.OneIn(4)};
}

}  // namespace tensorops::testing
