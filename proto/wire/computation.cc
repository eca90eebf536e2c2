#include "proto/wire/computation.h"

#include <complex>
#include <variant>

#include "core/base/status.h"
#include "proto/wire/messages.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {
namespace {

Constant DecodeConstant(const v1::Instruction& message) {
  Constant value = message.int_value();
  if (message.has_uint_value()) value = message.uint_value();
  if (message.has_float_value()) value = message.float_value();
  if (message.imaginary_value() == 0) return value;
  const auto real = [](auto number) { return static_cast<double>(std::real(number)); };
  return std::complex<double>(std::visit(real, value), message.imaginary_value());
}

void EncodeConstant(const Constant& constant, v1::Instruction& message) {
  if (const auto* value = std::get_if<int64_t>(&constant); value != nullptr && *value != 0) {
    message.set_int_value(*value);
  }
  if (const auto* value = std::get_if<uint64_t>(&constant)) message.set_uint_value(*value);
  if (const auto* value = std::get_if<double>(&constant)) message.set_float_value(*value);
  if (const auto* value = std::get_if<std::complex<double>>(&constant)) {
    message.set_float_value(value->real());
    message.set_imaginary_value(value->imag());
  }
}

absl::StatusOr<Instruction> DecodeInstruction(const v1::Instruction& message) {
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  if (message.op() == v1::OPCODE_UNSPECIFIED) {
    return InvalidArgument("instruction ", Quoted(message.name()), " has no op");
  }
  if (!v1::Opcode_IsValid(message.op())) {
    return InvalidArgument("op has unknown value ", message.op());
  }
  Instruction instruction{.name = message.name(),
                          .op = static_cast<Opcode>(message.op()),
                          .operands = {std::from_range, message.operands()},
                          .value = DecodeConstant(message)};
  if (message.dtype() != v1::DTYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(instruction.dtype, DecodeDtype(message.dtype()));
  }
  return instruction;
}

}  // namespace

absl::StatusOr<Computation> DecodeComputation(const v1::Computation& message) {
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  Computation computation{.results = {std::from_range, message.results()}};
  for (const v1::Instruction& instruction : message.instructions()) {
    ASSIGN_OR_RETURN(computation.instructions.emplace_back(), DecodeInstruction(instruction));
  }
  return computation;
}

void EncodeComputation(const Computation& computation, v1::Computation& message) {
  for (const Instruction& instruction : computation.instructions) {
    v1::Instruction& encoded = *message.add_instructions();
    encoded.set_name(instruction.name);
    encoded.set_op(static_cast<v1::Opcode>(instruction.op));
    encoded.mutable_operands()->Add(instruction.operands.begin(), instruction.operands.end());
    if (instruction.dtype) encoded.set_dtype(EncodeDtype(*instruction.dtype));
    EncodeConstant(instruction.value, encoded);
  }
  message.mutable_results()->Add(computation.results.begin(), computation.results.end());
}

}  // namespace tensorops::wire
