#include "core/engines/map/function.h"

#include <cmath>
#include <cstring>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/move.h"

namespace tensorops {
namespace {

struct OpcodeInfo {
  absl::string_view name;
  size_t operands;
  Combiner combiner = Combiner::kDefault;  // Whose loop it shares.
};

constexpr OpcodeInfo kOpcodes[] = {
    {"CONSTANT", 0},
    {"CONVERT", 1},
    {"ADD", 2, Combiner::kAdd},
    {"SUBTRACT", 2, Combiner::kSubtract},
    {"MULTIPLY", 2, Combiner::kMultiply},
    {"DIVIDE", 2},
    {"NEGATE", 1},
    {"ABS", 1},
    {"SQRT", 1},
    {"MIN", 2, Combiner::kMin},
    {"MAX", 2, Combiner::kMax},
    {"EQUAL", 2},
    {"NOT_EQUAL", 2},
    {"LESS", 2},
    {"LESS_EQUAL", 2},
    {"GREATER", 2},
    {"GREATER_EQUAL", 2},
    {"SELECT", 3},
    {"AND", 2, Combiner::kAnd},
    {"OR", 2, Combiner::kOr},
    {"XOR", 2, Combiner::kXor},
    {"NOT", 1},
    {"SHIFT_LEFT", 2},
    {"SHIFT_RIGHT", 2},
    {"EXP", 1},
    {"LOG", 1},
    {"POW", 2},
    {"FLOOR", 1},
    {"CEIL", 1},
    {"ROUND", 1},
    {"FLOOR_DIVIDE", 2},
    {"REMAINDER", 2},
};

const OpcodeInfo& InfoOf(Opcode op) { return kOpcodes[static_cast<size_t>(op) - 1]; }

template <typename T>
Scalar Converted(Dtype to, Dtype from, T value) {
  Scalar result;
  ConvertElements(to, result.bytes, from, AsBytes(&value), 1);
  return result;
}

template <typename T>
T ConvertedBack(Dtype to, Dtype from, const Scalar& value) {
  T result{};
  ConvertElements(to, AsBytes(&result), from, value.bytes, 1);
  return result;
}

template <typename T>
absl::StatusOr<Scalar> ConstantAs(Dtype dtype, Dtype from, T value) {
  const Scalar result = Converted(dtype, from, value);
  const auto wanted =
      ConvertedBack<Complex<double>>(Dtype::kC128, from, Converted(from, from, value));
  bool fits = KindOf(dtype) == DtypeKind::kComplex || wanted.im == 0;
  if (IsInteger(dtype) || dtype == Dtype::kBool) {
    const Int128 stored = KindOf(dtype) == DtypeKind::kSigned
                              ? Int128{ConvertedBack<int64_t>(Dtype::kI64, dtype, result)}
                              : Int128{ConvertedBack<uint64_t>(Dtype::kU64, dtype, result)};
    if constexpr (std::is_integral_v<T>) {
      fits = stored == value;
    } else {
      fits &= static_cast<double>(stored) == wanted.re && stored == static_cast<Int128>(wanted.re);
    }
  }
  if (!fits) return InvalidArgument("the constant ", wanted.re, " does not fit ", NameOf(dtype));
  return result;
}

absl::StatusOr<Scalar> ConstantAs(Dtype dtype, const Constant& constant) {
  constexpr Dtype kAlternatives[] = {Dtype::kI64, Dtype::kU64, Dtype::kF64, Dtype::kC128};
  return std::visit(
      [&](auto value) { return ConstantAs(dtype, kAlternatives[constant.index()], value); },
      constant);
}

}  // namespace

class Function::Compiler {
 public:
  // Each tensor has an argument for each prefix, named by that and the tensor's number.
  absl::StatusOr<Function> Compile(const Computation& computation, absl::Span<const Dtype> dtypes,
                                   absl::Span<const char* const> prefixes) {
    if (computation.instructions.size() > Computation::kMaxInstructions) {
      return InvalidArgument("it has ", computation.instructions.size(),
                             " instructions, but at most ", Computation::kMaxInstructions,
                             " are allowed");
    }
    for (size_t i = 0; i < dtypes.size(); ++i) {
      for (const char* prefix : prefixes) {
        function_.arguments_.push_back(names_[absl::StrCat(prefix, i)] = NewRegister(dtypes[i]));
      }
    }
    first_arguments_ = absl::StrCat(absl::StrJoin(prefixes, "0, "), "0, ...");
    const int64_t argument_bytes = function_.register_bytes_;
    for (size_t i = 0; i < computation.instructions.size(); ++i) {
      if (absl::Status status = Define(computation.instructions[i]); !status.ok()) {
        return WithContext(absl::StrCat("instruction ", i), status);
      }
    }
    for (const std::string& name : computation.results) {
      ASSIGN_OR_RETURN(const Register result, Find(name));
      function_.results_.push_back(result.at < argument_bytes ? Convert(result, result.dtype)
                                                              : result);
    }
    return std::move(function_);
  }

 private:
  using Operands = std::array<Register, 3>;

  Register NewRegister(Dtype dtype) {
    const Register place{dtype, function_.register_bytes_};
    // The spare line keeps registers from contending for the same cache sets.
    function_.register_bytes_ += kLanes * SizeOf(dtype) + kCacheLine;
    return place;
  }

  absl::StatusOr<Register> Find(const std::string& name) const {
    const auto found = names_.find(name);
    if (found != names_.end()) return found->second;
    return InvalidArgument(Quoted(name), " is neither an argument (", first_arguments_,
                           ") nor an earlier instruction");
  }

  absl::Status Define(const Instruction& instruction) {
    const OpcodeInfo& info = InfoOf(instruction.op);
    if (instruction.operands.size() != info.operands) {
      return InvalidArgument(info.name, " takes ", info.operands, " operands, but has ",
                             instruction.operands.size());
    }
    Operands operands;
    for (size_t i = 0; i < info.operands; ++i) {
      ASSIGN_OR_RETURN(operands[i], Find(instruction.operands[i]));
    }
    ASSIGN_OR_RETURN(const Register result, Lower(instruction, operands));
    if (instruction.dtype && *instruction.dtype != result.dtype) {
      return InvalidArgument("dtype is ", NameOf(*instruction.dtype), ", but ", info.name,
                             " gives ", NameOf(result.dtype), " here");
    }
    if (instruction.name.empty()) return InvalidArgument("it has no name");
    if (!names_.emplace(instruction.name, result).second) {
      return InvalidArgument(Quoted(instruction.name), " is defined twice");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Register> Lower(const Instruction& instruction, const Operands& operands) {
    const Opcode op = instruction.op;
    const OpcodeInfo& info = InfoOf(op);
    if (op == Opcode::kConstant || op == Opcode::kConvert) {
      if (!instruction.dtype) return InvalidArgument(info.name, " needs a dtype");
      if (op == Opcode::kConvert) return Convert(operands[0], *instruction.dtype);
      ASSIGN_OR_RETURN(const Scalar value, ConstantAs(*instruction.dtype, instruction.value));
      return Splat(*instruction.dtype, value);
    }
    const Dtype dtype = operands[info.operands - 1].dtype;
    if (info.operands > 1 && operands[info.operands - 2].dtype != dtype) {
      return InvalidArgument(info.name, " has operands of ",
                             NameOf(operands[info.operands - 2].dtype), " and ", NameOf(dtype),
                             ", but they must have one dtype");
    }
    if (op == Opcode::kSelect && operands[0].dtype != Dtype::kBool) {
      return InvalidArgument("SELECT's condition is ", NameOf(operands[0].dtype),
                             ", but must be bool");
    }
    const std::optional<Register> result = Emit(op, operands, dtype);
    if (!result) return InvalidArgument(info.name, " has no meaning for ", NameOf(dtype));
    return *result;
  }

  // Instructions with no loop of their own are made from those that have one.
  std::optional<Register> Emit(Opcode op, Operands operands, Dtype dtype) {
    if (op == Opcode::kGreater) return Emit(Opcode::kLess, {operands[1], operands[0]}, dtype);
    if (op == Opcode::kGreaterEqual)
      return Emit(Opcode::kLessEqual, {operands[1], operands[0]}, dtype);
    if (op == Opcode::kNotEqual) {
      return Emit(Opcode::kNot, {Emit(Opcode::kEqual, operands, dtype).value_or(Register())},
                  Dtype::kBool);
    }
    if (op == Opcode::kNot) {
      return Emit(Opcode::kXor,
                  {operands[0], Splat(dtype, Converted(dtype, Dtype::kI64, int64_t{-1}))}, dtype);
    }
    Code code{.operands = operands,
              .elementwise = FindElementwiseLoop(op, dtype),
              .combine = FindCombineLoops(InfoOf(op).combiner, dtype)};
    if (code.elementwise != nullptr || code.combine) {
      const bool compares = op == Opcode::kEqual || op == Opcode::kLess || op == Opcode::kLessEqual;
      code.result = NewRegister(compares ? Dtype::kBool : dtype);
      return function_.code_.emplace_back(code).result;
    }
    if (!IsHalf(dtype)) return std::nullopt;
    for (size_t i = 0; i < InfoOf(op).operands; ++i)
      operands[i] = Convert(operands[i], Dtype::kF32);
    const std::optional<Register> wide = Emit(op, operands, Dtype::kF32);
    return wide && wide->dtype == Dtype::kF32 ? Convert(*wide, dtype) : wide;
  }

  Register Convert(Register from, Dtype to) {
    return function_.code_.emplace_back(Code{NewRegister(to), {from}}).result;
  }

  Register Splat(Dtype dtype, const Scalar& value) {
    return function_.literals_.emplace_back(Literal{NewRegister(dtype), value}).place;
  }

  Function function_;
  std::string first_arguments_;  // Such as "x0, ...", for error messages.
  absl::flat_hash_map<std::string, Register> names_;
};

absl::StatusOr<Function> Function::Compile(const Computation& computation,
                                           absl::Span<const Dtype> dtypes) {
  if (computation.results.size() != dtypes.size()) {
    return InvalidArgument("computation: it has ", computation.results.size(),
                           " results, but must have ", dtypes.size(), ", one for each tensor");
  }
  absl::StatusOr<Function> function = Compiler().Compile(computation, dtypes, {"old", "new"});
  if (!function.ok()) return WithContext("computation", function.status());
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (function->result_dtype(i) == dtypes[i]) continue;
    return InvalidArgument("computation: results[", i, "] is ", NameOf(function->result_dtype(i)),
                           ", but its tensor is ", NameOf(dtypes[i]));
  }
  return function;
}

absl::StatusOr<Function> Function::CompileMap(const Computation& computation,
                                              absl::Span<const Dtype> dtypes) {
  if (computation.results.empty() || computation.results.size() > Computation::kMaxInstructions) {
    return InvalidArgument("computation: it has ", computation.results.size(),
                           " results, but must have from 1 to ", Computation::kMaxInstructions);
  }
  absl::StatusOr<Function> function = Compiler().Compile(computation, dtypes, {"x"});
  if (!function.ok()) return WithContext("computation", function.status());
  return function;
}

absl::StatusOr<Scratch> Function::AllocateRegisters(int workers, const Context& context) const {
  ASSIGN_OR_RETURN(Scratch registers, Scratch::Allocate(workers, register_bytes_, context));
  for (int worker = 0; !context.dry_run && worker < workers; ++worker) {
    for (Literal literal : literals_) {
      const int64_t size = SizeOf(literal.place.dtype);
      MoveRuns({registers[worker] + literal.place.at, size}, {literal.value.bytes}, kLanes, size);
    }
  }
  return registers;
}

void Function::Evaluate(std::byte* registers, int64_t count) const {
  for (const Code& code : code_) {
    std::byte* const result = registers + code.result.at;
    std::byte* const operands[] = {registers + code.operands[0].at, registers + code.operands[1].at,
                                   registers + code.operands[2].at};
    if (code.elementwise != nullptr) {
      code.elementwise(result, operands, count);
    } else if (code.combine) {
      code.combine.fold({{result}, {operands[0]}, {operands[1]}, 1, count});
    } else {
      ConvertElements(code.result.dtype, result, code.operands[0].dtype, operands[0], count);
    }
  }
}

}  // namespace tensorops
