#include "core/engines/map/function.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/exponential.h"
#include "core/engines/vector/move.h"
#include "core/engines/vector/prefetch.h"

namespace tensorops {
namespace {

struct OpcodeInfo {
  absl::string_view name;
  size_t operands;
  Combiner combiner = Combiner::kDefault;  // Whose loop it shares.
  int64_t cost = 1;                        // Roughly, in additions.
};

constexpr OpcodeInfo kOpcodes[] = {
    {"CONSTANT", 0},
    {"CONVERT", 1},
    {"ADD", 2, Combiner::kAdd},
    {"SUBTRACT", 2, Combiner::kSubtract},
    {"MULTIPLY", 2, Combiner::kMultiply},
    {"DIVIDE", 2, Combiner::kDefault, 4},
    {"NEGATE", 1},
    {"ABS", 1},
    {"SQRT", 1, Combiner::kDefault, 4},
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
    {"EXP", 1, Combiner::kDefault, 12},
    {"LOG", 1, Combiner::kDefault, 12},
    {"POW", 2, Combiner::kDefault, 64},
    {"FLOOR", 1},
    {"CEIL", 1},
    {"ROUND", 1},
    {"FLOOR_DIVIDE", 2, Combiner::kDefault, 16},
    {"REMAINDER", 2, Combiner::kDefault, 16},
};

const OpcodeInfo& InfoOf(Opcode op) { return kOpcodes[static_cast<size_t>(op) - 1]; }

std::optional<LinkOp> LinkOpOf(Opcode op) {
  constexpr std::pair<Opcode, LinkOp> kLinkOps[] = {
      {Opcode::kAdd, LinkOp::kAdd},           {Opcode::kSubtract, LinkOp::kSubtract},
      {Opcode::kMultiply, LinkOp::kMultiply}, {Opcode::kDivide, LinkOp::kDivide},
      {Opcode::kMin, LinkOp::kMin},           {Opcode::kMax, LinkOp::kMax}};
  for (const auto& [opcode, link_op] : kLinkOps) {
    if (opcode == op) return link_op;
  }
  return std::nullopt;
}

// Prefetches the cache lines that start among these elements.
void PrefetchElements(const PrefetchStream& stream, Range elements) {
  const int64_t first = CeilDiv(elements.begin * stream.step, kCacheLine) * kCacheLine;
  for (int64_t at = first; at < elements.end * stream.step; at += kCacheLine) {
    Prefetch(stream.data + at);
  }
}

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
  if (std::is_arithmetic_v<T> && KindOf(dtype) >= DtypeKind::kFloat) return result;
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
  Compiler(Function& function, absl::Span<const Dtype> dtypes,
           absl::Span<const std::string_view> prefixes)
      : function_(function), prefixes_(prefixes), argument_count_(dtypes.size() * prefixes.size()) {
    for (size_t i = 0; i < argument_count_; ++i) NewRegister(dtypes[i / prefixes.size()]);
  }

  absl::Status Compile(const Computation& computation) {
    if (computation.instructions.size() > Computation::kMaxInstructions) {
      return InvalidArgument("it has ", computation.instructions.size(),
                             " instructions, but at most ", Computation::kMaxInstructions,
                             " are allowed");
    }
    for (size_t i = 0; i < computation.instructions.size(); ++i) {
      if (absl::Status status = Define(computation.instructions[i]); !status.ok()) {
        return WithContext(absl::StrCat("instruction ", i), status);
      }
    }
    for (const std::string& name : computation.results) {
      const std::optional<Register> result = Find(name);
      if (!result) return Unknown(name);
      function_.results_.push_back(*result < argument_count_ ? Convert(*result, DtypeOf(*result))
                                                             : *result);
    }
    function_.JoinChains();
    return absl::OkStatus();
  }

 private:
  using Operands = std::array<Register, 3>;

  Dtype DtypeOf(Register value) const { return function_.dtypes_[value]; }

  Register NewRegister(Dtype dtype) {
    function_.dtypes_.push_back(dtype);
    return function_.dtypes_.size() - 1;
  }

  // Computations are short, so a search takes less time than building a hash table would.
  std::optional<Register> Find(std::string_view name) const {
    for (size_t p = 0; p < prefixes_.size(); ++p) {
      if (!name.starts_with(prefixes_[p])) continue;
      const std::string_view digits = name.substr(prefixes_[p].size());
      const char* const end = digits.data() + digits.size();
      uint32_t tensor = 0;
      if (std::from_chars(std::to_address(digits.begin()), end, tensor) !=
          std::from_chars_result{end})
        continue;
      const size_t argument = tensor * prefixes_.size() + p;
      if (argument < argument_count_ && (digits[0] != '0' || digits.size() == 1)) return argument;
    }
    for (auto value = named_.rbegin(); value != named_.rend(); ++value) {
      // Names mostly differ in a number at their end.
      if (name.ends_with(value->first.back()) && value->first == name) return value->second;
    }
    return std::nullopt;
  }

  absl::Status Unknown(const std::string& name) const {
    std::string arguments;
    for (const std::string_view prefix : prefixes_) arguments.append(prefix).append("0, ");
    return InvalidArgument(Quoted(name), " is neither an argument (", arguments,
                           "...) nor an earlier instruction");
  }

  absl::Status Define(const Instruction& instruction) {
    const OpcodeInfo& info = InfoOf(instruction.op);
    if (instruction.operands.size() != info.operands) {
      return InvalidArgument(info.name, " takes ", info.operands, " operands, but has ",
                             instruction.operands.size());
    }
    Operands operands = {};
    for (size_t i = 0; i < info.operands; ++i) {
      const std::optional<Register> operand = Find(instruction.operands[i]);
      if (!operand) return Unknown(instruction.operands[i]);
      operands[i] = *operand;
    }
    ASSIGN_OR_RETURN(const Register result, Lower(instruction, operands));
    if (instruction.dtype && *instruction.dtype != DtypeOf(result)) {
      return InvalidArgument("dtype is ", NameOf(*instruction.dtype), ", but ", info.name,
                             " gives ", NameOf(DtypeOf(result)), " here");
    }
    if (instruction.name.empty()) return InvalidArgument("it has no name");
    if (Find(instruction.name)) {
      return InvalidArgument(Quoted(instruction.name), " is defined twice");
    }
    named_.emplace_back(instruction.name, result);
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
    const Dtype dtype = DtypeOf(operands[info.operands - 1]);
    if (info.operands > 1 && DtypeOf(operands[info.operands - 2]) != dtype) {
      return InvalidArgument(info.name, " has operands of ",
                             NameOf(DtypeOf(operands[info.operands - 2])), " and ", NameOf(dtype),
                             ", but they must have one dtype");
    }
    if (op == Opcode::kSelect && DtypeOf(operands[0]) != Dtype::kBool) {
      return InvalidArgument("SELECT's condition is ", NameOf(DtypeOf(operands[0])),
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
    if (Code code{.operands = operands}; FindLoop(op, dtype, code)) {
      const bool compares = op == Opcode::kEqual || op == Opcode::kLess || op == Opcode::kLessEqual;
      code.result = NewRegister(compares ? Dtype::kBool : dtype);
      function_.work_ += InfoOf(op).cost * SizeOf(dtype);
      return function_.code_.emplace_back(code).result;
    }
    if (!IsHalf(dtype)) return std::nullopt;
    for (size_t i = 0; i < InfoOf(op).operands; ++i)
      operands[i] = Convert(operands[i], Dtype::kF32);
    const std::optional<Register> wide = Emit(op, operands, Dtype::kF32);
    return wide && DtypeOf(*wide) == Dtype::kF32 ? Convert(*wide, dtype) : wide;
  }

  // Gives `code` the fastest loop for the instruction. Returns false if there is none.
  static bool FindLoop(Opcode op, Dtype dtype, Code& code) {
    if (const std::optional<LinkOp> link_op = LinkOpOf(op)) {
      code.link_op = *link_op;
      code.chain = FindChainLoop(dtype);
      if (code.chain != nullptr) return true;
    }
    code.elementwise = FindElementwiseLoop(op, dtype);
    if (code.elementwise == nullptr) code.elementwise = FindExponentialLoop(op, dtype);
    if (code.elementwise == nullptr) code.fold = FindCombineLoops(InfoOf(op).combiner, dtype).fold;
    return code.elementwise != nullptr || code.fold != nullptr;
  }

  Register Convert(Register from, Dtype to) {
    function_.work_ += SizeOf(to);
    return function_.code_.emplace_back(Code{NewRegister(to), {from}}).result;
  }

  Register Splat(Dtype dtype, const Scalar& value) {
    return function_.literals_.emplace_back(Literal{NewRegister(dtype), value}).place;
  }

  Function& function_;
  const absl::Span<const std::string_view> prefixes_;
  const size_t argument_count_;
  absl::InlinedVector<std::pair<std::string_view, Register>, 16> named_;  // The instructions.
};

absl::StatusOr<Function> Function::Compile(const Computation& computation,
                                           absl::Span<const Dtype> dtypes) {
  if (computation.results.size() != dtypes.size()) {
    return InvalidArgument("computation: it has ", computation.results.size(),
                           " results, but must have ", dtypes.size(), ", one for each tensor");
  }
  static constexpr std::string_view kPrefixes[] = {"old", "new"};
  absl::StatusOr<Function> function(absl::in_place);
  RETURN_IF_ERROR(
      WithContext("computation", Compiler(*function, dtypes, kPrefixes).Compile(computation)));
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
  static constexpr std::string_view kPrefixes[] = {"x"};
  absl::StatusOr<Function> function(absl::in_place);
  if (absl::Status status = Compiler(*function, dtypes, kPrefixes).Compile(computation);
      !status.ok()) {
    function = WithContext("computation", status);
  }
  return function;
}

int64_t Function::BytesInLane() const {
  int64_t bytes = 0;
  for (const Dtype dtype : dtypes_) bytes += SizeOf(dtype);
  return bytes;
}

void Function::FitLanes(int64_t elements) {
  constexpr int64_t kFastBytes = 24 << 10;
  constexpr int64_t kFewestWorthALoop = 256;
  const auto fitting = static_cast<int64_t>(std::bit_floor<uint64_t>(kFastBytes / BytesInLane()));
  // A multiple of kCacheLine keeps every register aligned.
  lanes_ = std::clamp(fitting, kFewestWorthALoop, kLanes);
  if (elements < lanes_) lanes_ = CeilDiv(std::max<int64_t>(elements, 1), kCacheLine) * kCacheLine;
}

absl::StatusOr<Scratch> Function::AllocateRegisters(int workers, const Context& context) const {
  const int64_t count = std::ssize(dtypes_);
  const int64_t address_bytes = CeilDiv(count * sizeof(std::byte*), kCacheLine) * kCacheLine;
  // A spare line after each register keeps them from contending for the same cache sets.
  const int64_t bytes = address_bytes + lanes_ * BytesInLane() + count * kCacheLine;
  ASSIGN_OR_RETURN(Scratch registers, Scratch::Allocate(workers, bytes, context));
  for (int worker = 0; !context.dry_run && worker < workers; ++worker) {
    std::byte** const addresses = Addresses(registers[worker]);
    std::byte* next = registers[worker] + address_bytes;
    for (int64_t i = 0; i < count; ++i) {
      addresses[i] = std::exchange(next, next + lanes_ * SizeOf(dtypes_[i]) + kCacheLine);
    }
    for (Literal literal : literals_) {
      const int64_t size = SizeOf(dtypes_[literal.place]);
      MoveRuns({addresses[literal.place], size}, {literal.value.bytes}, lanes_, size);
    }
  }
  return registers;
}

void Function::Evaluate(std::byte* registers, int64_t count,
                        absl::Span<const PrefetchStream> streams) const {
  std::byte* const* const addresses = Addresses(registers);
  const int64_t loops = std::ssize(code_);
  for (int64_t i = 0; i < loops; ++i) {
    for (const PrefetchStream& stream : streams) {
      PrefetchElements(stream, Range::Part(count, i, loops));
    }
    const Code& code = code_[i];
    std::byte* const result = addresses[code.result];
    std::byte* const operands[] = {addresses[code.operands[0]], addresses[code.operands[1]],
                                   addresses[code.operands[2]]};
    if (code.chain != nullptr) {
      code.chain(absl::MakeConstSpan(&links_[code.links.begin], code.links.size()), addresses,
                 count);
    } else if (code.elementwise != nullptr) {
      code.elementwise(result, operands, count);
    } else if (code.fold != nullptr) {
      code.fold({{result}, {operands[0]}, {operands[1]}, 1, count});
    } else if (result != operands[0]) {
      ConvertElements(dtypes_[code.result], result, dtypes_[code.operands[0]], operands[0], count);
    }
  }
}

}  // namespace tensorops
