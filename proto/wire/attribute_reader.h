// Reads the fields that several operations share, and remembers the first fault among them.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/ops/operations.h"
#include "core/base/status.h"
#include "proto/wire/messages.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {

class AttributeReader {
 public:
  const absl::Status& status() const { return status_; }

  template <typename Message>
  const Message& Known(const Message& message) {
    status_.Update(RefuseUnknownFields(message));
    return message;
  }

 protected:
  static Dims List(const google::protobuf::RepeatedField<int64_t>& list) {
    return {list.begin(), list.end()};
  }
  static Names List(const google::protobuf::RepeatedPtrField<std::string>& list) {
    return {list.begin(), list.end()};
  }

  // The core numbers its enums as the protocol does.
  template <typename T>
  T Enum(absl::string_view field, int number, int max, T unspecified) {
    if (number > 0 && number <= max) return static_cast<T>(number);
    if (number != 0) status_.Update(InvalidArgument(field, " has unknown value ", number));
    return unspecified;
  }

  Dtype RequiredDtypeOf(const auto& m) {
    const absl::StatusOr<Dtype> dtype = DecodeDtype(m.dtype());
    status_.Update(dtype.status());
    return dtype.value_or(Dtype::kF32);
  }

  std::optional<Dtype> DtypeOf(const auto& m) {
    if (m.dtype() == v1::DTYPE_UNSPECIFIED) return std::nullopt;
    return RequiredDtypeOf(m);
  }

  IndexRule IndexRuleOf(const auto& m) {
    return {m.wrap_negative(),
            Enum("out_of_bounds", m.out_of_bounds(), v1::OutOfBounds_MAX, OutOfBounds::kError)};
  }

  Combiner CombinerOf(const auto& m) {
    return Enum("combiner", m.combiner(), v1::Combiner_MAX, Combiner::kDefault);
  }

  std::optional<Computation> ComputationOf(const auto& m) {
    if (!m.has_computation()) return std::nullopt;
    Computation computation{.results = List(Known(m.computation()).results())};
    for (const v1::Instruction& instruction : m.computation().instructions()) {
      computation.instructions.push_back(InstructionOf(Known(instruction)));
    }
    return computation;
  }

  UpdateRule UpdateRuleOf(const auto& m) {
    return {CombinerOf(m), m.exclude_self(), ComputationOf(m)};
  }

  static ViewBox BoxOf(const auto& m) {
    return {.offsets = List(m.offsets()),
            .sizes = List(m.sizes()),
            .strides = List(m.strides()),
            .dynamic_offsets = m.dynamic_offsets(),
            .dynamic_sizes = m.dynamic_sizes(),
            .dynamic_strides = m.dynamic_strides(),
            .drop_dims = List(m.drop_dims())};
  }

  decltype(Fill::distribution) DistributionOf(const v1::Fill& m) {
    if (m.has_uniform()) return Uniform{Known(m.uniform()).low(), m.uniform().high()};
    if (m.has_normal()) return Normal{Known(m.normal()).mean(), m.normal().stddev()};
    return {};
  }

 private:
  Instruction InstructionOf(const v1::Instruction& m) {
    if (m.op() == v1::OPCODE_UNSPECIFIED) {
      status_.Update(InvalidArgument("instruction ", Quoted(m.name()), " has no op"));
    }
    return {.name = m.name(),
            .op = Enum("op", m.op(), v1::Opcode_MAX, Opcode::kConstant),
            .operands = List(m.operands()),
            .dtype = DtypeOf(m),
            .value = ConstantOf(m)};
  }

  static Constant ConstantOf(const v1::Instruction& m) {
    Constant value = m.int_value();
    if (m.value_case() == v1::Instruction::kUintValue) value = m.uint_value();
    if (m.value_case() == v1::Instruction::kFloatValue) value = m.float_value();
    if (m.imaginary_value() == 0) return value;
    const auto real = [](auto number) { return static_cast<double>(std::real(number)); };
    return std::complex<double>(std::visit(real, value), m.imaginary_value());
  }

  absl::Status status_;
};

}  // namespace tensorops::wire
