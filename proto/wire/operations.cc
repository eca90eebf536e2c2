#include "proto/wire/operations.h"

#include <array>
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "proto/wire/computation.h"
#include "proto/wire/messages.h"

namespace tensorops::wire {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

template <typename T>
concept Enum = std::is_enum_v<T>;

template <typename T>
concept HasFields = requires(T value) { value.ForEachField([](const char*, auto&) {}); };

// Reads a message's fields in order, each into the member that ForEachField offers next.
class FieldDecoder {
 public:
  template <HasFields T>
  static absl::Status Decode(const Message& message, T& value) {
    FieldDecoder decoder(message);
    value.ForEachField([&](const char* /*name*/, auto& member) {
      decoder.field_ = decoder.type_.field(decoder.next_++);
      decoder.Read(member);
    });
    return decoder.status_;
  }

 private:
  explicit FieldDecoder(const Message& message)
      : message_(message),
        type_(*message.GetDescriptor()),
        reflection_(*message.GetReflection()),
        status_(RefuseUnknownFields(message)) {}

  void Read(bool& value) { value = reflection_.GetBool(message_, field_); }
  void Read(int64_t& value) { value = reflection_.GetInt64(message_, field_); }
  void Read(uint64_t& value) { value = reflection_.GetUInt64(message_, field_); }
  void Read(double& value) { value = reflection_.GetDouble(message_, field_); }
  void Read(Name& name) { name = reflection_.GetString(message_, field_); }

  void Read(Dims& dims) {
    dims.resize(reflection_.FieldSize(message_, field_));
    for (int i = 0; int64_t& dim : dims) dim = reflection_.GetRepeatedInt64(message_, field_, i++);
  }

  void Read(Names& names) {
    names.resize(reflection_.FieldSize(message_, field_));
    for (int i = 0; Name& name : names) name = reflection_.GetRepeatedString(message_, field_, i++);
  }

  // The core numbers its enums as the protocol does. 0 if the value is unspecified or unknown.
  int EnumNumber() {
    const int number = reflection_.GetEnumValue(message_, field_);
    if (number == 0 || field_->enum_type()->FindValueByNumber(number) != nullptr) return number;
    status_.Update(InvalidArgument(field_->name(), " has unknown value ", number));
    return 0;
  }

  template <Enum T>
  void Read(T& value) {
    if (const int number = EnumNumber(); number != 0) value = static_cast<T>(number);
  }

  template <Enum T>
  void Read(std::optional<T>& value) {
    if (const int number = EnumNumber(); number != 0) value = static_cast<T>(number);
  }

  template <HasFields T>
  void Read(std::optional<T>& value) {
    if (!reflection_.HasField(message_, field_)) return;
    status_.Update(Decode(reflection_.GetMessage(message_, field_), value.emplace()));
  }

  void Read(std::optional<int64_t>& value) {
    if (reflection_.HasField(message_, field_)) Read(value.emplace());
  }

  void Read(std::optional<Computation>& value) {
    if (!reflection_.HasField(message_, field_)) return;
    absl::StatusOr<Computation> computation = DecodeComputation(
        static_cast<const v1::Computation&>(reflection_.GetMessage(message_, field_)));
    status_.Update(computation.status());
    if (computation.ok()) value = *std::move(computation);
  }

  const Message& message_;
  const google::protobuf::Descriptor& type_;
  const Reflection& reflection_;
  absl::Status status_;  // The first fault.
  const FieldDescriptor* field_ = nullptr;
  int next_ = 0;
};

// The reverse of FieldDecoder.
class FieldEncoder {
 public:
  template <HasFields T>
  static void Encode(const T& value, Message& message) {
    FieldEncoder encoder(message);
    value.ForEachField([&](const char* /*name*/, const auto& member) {
      encoder.field_ = encoder.type_.field(encoder.next_++);
      encoder.Write(member);
    });
  }

 private:
  explicit FieldEncoder(Message& message)
      : message_(&message),
        type_(*message.GetDescriptor()),
        reflection_(*message.GetReflection()) {}

  void Write(bool value) { reflection_.SetBool(message_, field_, value); }
  void Write(int64_t value) { reflection_.SetInt64(message_, field_, value); }
  void Write(uint64_t value) { reflection_.SetUInt64(message_, field_, value); }
  void Write(double value) { reflection_.SetDouble(message_, field_, value); }

  void Write(const Name& name) {
    if (!name.empty()) reflection_.SetString(message_, field_, name);
  }

  void Write(const Dims& dims) {
    for (const int64_t dim : dims) reflection_.AddInt64(message_, field_, dim);
  }

  void Write(const Names& names) {
    for (const Name& name : names) reflection_.AddString(message_, field_, name);
  }

  void Write(Enum auto value) {
    reflection_.SetEnumValue(message_, field_, std::to_underlying(value));
  }
  void Write(const HasFields auto& value) { Encode(value, Nested()); }

  void Write(const Computation& computation) {
    EncodeComputation(computation, static_cast<v1::Computation&>(Nested()));
  }

  template <typename T>
  void Write(const std::optional<T>& value) {
    if (value) Write(*value);
  }

  Message& Nested() { return *reflection_.MutableMessage(message_, field_); }

  Message* message_;
  const google::protobuf::Descriptor& type_;
  const Reflection& reflection_;
  const FieldDescriptor* field_ = nullptr;
  int next_ = 0;
};

// Operation's alternatives are in the order of these fields.
const google::protobuf::OneofDescriptor& OperationFields() {
  return *v1::Step::descriptor()->oneof_decl(0);
}

template <size_t... kIndex>
constexpr auto OperationDecoders(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{+[](const Message& message, Operation& operation) {
    return FieldDecoder::Decode(message, operation.emplace<kIndex>());
  }...};
}

}  // namespace

absl::Status DecodeStep(const v1::Step& message, Step& step) {
  static constexpr auto kDecoders =
      OperationDecoders(std::make_index_sequence<std::variant_size_v<Operation>>());
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  const Reflection& reflection = *v1::Step::GetReflection();
  const FieldDescriptor* field = reflection.GetOneofFieldDescriptor(message, &OperationFields());
  if (field == nullptr) return InvalidArgument("it has no operation");
  step.results.assign_range(message.results());
  return kDecoders[field->index_in_oneof()](reflection.GetMessage(message, field), step.operation);
}

void EncodeStep(const Step& step, v1::Step& message) {
  message.mutable_results()->Add(step.results.begin(), step.results.end());
  const FieldDescriptor* field = OperationFields().field(static_cast<int>(step.operation.index()));
  Message& fields = *v1::Step::GetReflection()->MutableMessage(&message, field);
  std::visit([&](const auto& operation) { FieldEncoder::Encode(operation, fields); },
             step.operation);
}

}  // namespace tensorops::wire
