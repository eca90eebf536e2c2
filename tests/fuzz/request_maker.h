// Turns a fuzzer's bytes into requests that are often valid, through the descriptors alone.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/tensor/dtype.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops {

class RequestMaker {
 public:
  explicit RequestMaker(absl::Span<const uint8_t> bytes) : bytes_(bytes) {}

  // 0 is the likeliest choice to be valid. It comes half the time, and once the bytes run out.
  int Below(int bound) {
    if (bytes_.empty()) return 0;
    const int byte = bytes_.front();
    bytes_.remove_prefix(1);
    return byte < 128 ? 0 : byte % bound;
  }

  void AddInput(const std::string& name, v1::ExecuteRequest& request) {
    v1::Tensor& tensor = *request.add_inputs();
    const DtypeInfo& info = kDtypes[(Below(kDtypes.size()) + 4) % kDtypes.size()];
    tensor.set_name(name);
    tensor.set_dtype(static_cast<v1::Dtype>(info.dtype));
    int64_t count = info.kind == DtypeKind::kComplex ? 2 : 1;
    for (int rank = Below(5) ^ 1; rank > 0; --rank) {
      constexpr std::array kSizes = {2, 1, 3, 4, 0, 2, 3, 37};
      tensor.add_shape(count > 500 ? 1 : kSizes[Below(kSizes.size())]);
      count *= *tensor.shape().rbegin();
    }
    const std::array cycle = {Integer(), Integer(), Integer()};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = cycle[i % cycle.size()];
      if (IsInteger(info.dtype)) {
        tensor.add_ints(value);
      } else {
        tensor.add_ints(info.dtype == Dtype::kBool ? value & 1 : value ^ i);
      }
    }
  }

  void AddStep(v1::ExecuteRequest& request) {
    v1::Step& step = *request.add_steps();
    const auto& operations = *v1::Step::descriptor()->oneof_decl(0);
    const Field* operation = operations.field(Below(128) % operations.field_count());
    Populate(*v1::Step::GetReflection()->MutableMessage(&step, operation));
    for (int count = Below(8) == 7 ? 2 : 1; count > 0; --count) {
      constexpr std::array kResults = {"@a", "r", "@b", "s", "@new"};
      step.add_results(kResults[Below(kResults.size())]);
    }
  }

  std::string Operand(const char* usual) {
    const std::array names = {usual, usual, usual, usual, usual, usual, usual, usual,
                              "",    "@a",  "x",   "y",   "z",   "@b",  "r",   "s"};
    return names[Below(names.size())];
  }

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  // Mostly small, and now and then at an edge.
  int64_t Integer() {
    constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
    constexpr std::array<int64_t, 16> kEdges = {
        -1,  -2,        -3,        -37,       5,        8,        36,   37,
        255, 1LL << 31, 1LL << 32, 1LL << 40, kMax / 2, kMax - 1, kMax, -kMax - 1};
    const int choice = Below(128);
    return choice < 96 ? choice % 5 : kEdges[choice % kEdges.size()];
  }

  void Populate(Message& message) {
    const auto& descriptor = *message.GetDescriptor();
    for (int i = 0; i < descriptor.field_count(); ++i) {
      const Field* field = descriptor.field(i);
      if (field->is_repeated()) {
        const bool names = field->cpp_type() == Field::CPPTYPE_STRING && *UsualOperand(field) != 0;
        for (int count = Below(5) ^ int{names}; count > 0; --count) Append(message, field);
      } else if (IsFunctionOfElements(field) && Below(4) != 3) {
        AddMapComputation(*message.GetReflection()->MutableMessage(&message, field));
      } else if (!field->has_presence() || Below(4) == 3) {
        Set(message, field);
      }
    }
  }

  static const v1::FieldUse& UseOf(const Field* field) {
    return field->options().GetExtension(v1::use);
  }

  static bool IsFunctionOfElements(const Field* field) {
    return UseOf(field).gives_results() || field == v1::Reduce::descriptor()->FindFieldByNumber(
                                                        v1::Reduce::kComputationFieldNumber);
  }

  static const char* UsualOperand(const Field* field) {
    if (UseOf(field).optional()) return "";
    switch (UseOf(field).role()) {
      case v1::ROLE_OPERAND:
      case v1::ROLE_UPDATED:
        return "@a";
      case v1::ROLE_INDICES:
        return "x";
      case v1::ROLE_VALUES:
        return "y";
      default:
        return "";
    }
  }

  // A map does nothing without a valid computation, and one of random fields is seldom valid.
  void AddMapComputation(Message& message) {
    v1::Computation computation;
    std::vector<std::string> names = {"x0"};
    if (Below(2) == 1) names.emplace_back("x1");
    const auto any_name = [&] { return names.rbegin()[Below(static_cast<int>(names.size()))]; };
    for (int count = Below(4); count > 0; --count) {
      v1::Instruction& instruction = *computation.add_instructions();
      instruction.set_op(static_cast<v1::Opcode>(1 + (Below(v1::Opcode_MAX) + 2) % v1::Opcode_MAX));
      for (int operands = Below(4) ^ 2; operands > 0; --operands)
        instruction.add_operands(any_name());
      instruction.set_dtype(static_cast<v1::Dtype>(Below(v1::Dtype_ARRAYSIZE)));
      instruction.set_name(names.emplace_back("t" + std::to_string(count)));
    }
    for (int count = Below(8) == 7 ? 2 : 1; count > 0; --count) computation.add_results(any_name());
    message.CopyFrom(computation);
  }

  // A computation has names of its own.
  std::string Text(const Message& message, const Field* field) {
    if (message.GetDescriptor() != v1::Instruction::descriptor() &&
        message.GetDescriptor() != v1::Computation::descriptor()) {
      return Operand(UsualOperand(field));
    }
    constexpr std::array kNames = {"i", "old0", "new0", "j", "k", "old1", "new1", "x0", "x1"};
    return kNames[Below(kNames.size())];
  }

  void Append(Message& message, const Field* field) {
    const auto& reflection = *message.GetReflection();
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      Populate(*reflection.AddMessage(&message, field));
    } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
      reflection.AddString(&message, field, Text(message, field));
    } else {
      reflection.AddInt64(&message, field, Integer());
    }
  }

  void Set(Message& message, const Field* field) {
    const auto& reflection = *message.GetReflection();
    switch (field->cpp_type()) {
      case Field::CPPTYPE_MESSAGE:
        return Populate(*reflection.MutableMessage(&message, field));
      case Field::CPPTYPE_STRING:
        return reflection.SetString(&message, field, Text(message, field));
      case Field::CPPTYPE_ENUM:
        return reflection.SetEnumValue(&message, field, Below(field->enum_type()->value_count()));
      case Field::CPPTYPE_BOOL:
        return reflection.SetBool(&message, field, Below(2) == 1);
      case Field::CPPTYPE_DOUBLE:
        return reflection.SetDouble(&message, field, static_cast<double>(Integer()) / 2);
      case Field::CPPTYPE_UINT64:
        return reflection.SetUInt64(&message, field, Integer());
      default:
        return reflection.SetInt64(&message, field, Integer());
    }
  }

  absl::Span<const uint8_t> bytes_;
};

}  // namespace tensorops
