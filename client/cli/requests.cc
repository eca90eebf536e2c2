#include "client/cli/requests.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/literal.h"
#include "client/cli/operand.h"
#include "client/files/json.h"
#include "core/base/read_file.h"
#include "core/base/status.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using schema::FieldSchema;

// "2,3", "[2, 3]" or "(2, 3)".
absl::StatusOr<Dims> ParseIntegers(absl::string_view text) {
  Dims values;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar("[](), "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &values.emplace_back())) {
      return InvalidArgument(Quoted(word), " is not a 64-bit integer");
    }
  }
  return values;
}

// JSON, a file of JSON, or for a message of numbers such as Uniform, just those numbers.
absl::Status ParseMessage(const std::string& text, Message& message) {
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{")) {
    return files::ParseJson(text, message);
  }
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (type.field(0)->type() != FieldDescriptor::TYPE_DOUBLE) {
    ASSIGN_OR_RETURN(const std::string json, ReadFile(text));
    return files::ParseJson(json, message);
  }
  ASSIGN_OR_RETURN(const Tensor numbers, ParseLiteral(text, Dtype::kF64));
  if (numbers.type() != TensorType{Dtype::kF64, {type.field_count()}}) {
    return InvalidArgument("it needs ", type.field_count(), " numbers, separated by commas");
  }
  for (int i = 0; i < type.field_count(); ++i) {
    message.GetReflection()->SetDouble(&message, type.field(i), numbers.span<double>()[i]);
  }
  return absl::OkStatus();
}

absl::Status SetAttribute(const FieldDescriptor& field, const std::string& text, Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto* choice = field.real_containing_oneof();
      choice != nullptr && reflection.HasOneof(message, choice)) {
    return InvalidArgument("only one ", choice->name(), " may be given");
  }
  int64_t signed_value = 0;
  uint64_t unsigned_value = 0;
  double real_value = 0;
  if (field.is_repeated()) {
    ASSIGN_OR_RETURN(const Dims values, ParseIntegers(text));
    for (const int64_t value : values) reflection.AddInt64(&message, &field, value);
  } else if (field.type() == FieldDescriptor::TYPE_BOOL) {
    reflection.SetBool(&message, &field, text == "true");
  } else if (field.type() == FieldDescriptor::TYPE_ENUM) {
    ASSIGN_OR_RETURN(const int number, schema::EnumNumber(field, text));
    reflection.SetEnumValue(&message, &field, number);
  } else if (field.type() == FieldDescriptor::TYPE_MESSAGE) {
    return ParseMessage(text, *reflection.MutableMessage(&message, &field));
  } else if (field.type() == FieldDescriptor::TYPE_INT64 && absl::SimpleAtoi(text, &signed_value)) {
    reflection.SetInt64(&message, &field, signed_value);
  } else if (field.type() == FieldDescriptor::TYPE_UINT64 &&
             absl::SimpleAtoi(text, &unsigned_value)) {
    reflection.SetUInt64(&message, &field, unsigned_value);
  } else if (field.type() == FieldDescriptor::TYPE_DOUBLE && absl::SimpleAtod(text, &real_value)) {
    reflection.SetDouble(&message, &field, real_value);
  } else {
    return InvalidArgument(Quoted(text), " is not a valid ", field.type_name());
  }
  return absl::OkStatus();
}

class StepBuilder {
 public:
  StepBuilder(const schema::OperationSchema& operation, client::Client* server,
              const client::CallOptions& options)
      : operation_(operation),
        server_(server),
        options_(options),
        step_(*request_.message.add_steps()),
        message_(*step_.GetReflection()->MutableMessage(&step_, operation.descriptor)) {}

  // Attributes go first, since `fill` takes its value's dtype from one.
  absl::Status Add(const FieldSchema& field, const std::string& text, size_t position) {
    if (!field.names_tensor()) return SetAttribute(*field.descriptor, text, message_);
    Name name = text;
    if (!IsStored(text)) {
      std::optional<Dtype> dtype;
      if (field.holds_values() && LooksLikeLiteral(text)) {
        ASSIGN_OR_RETURN(dtype, ValueDtype(position));
      }
      if (!LooksLikeLiteral(text) && text.find_first_of("./") == std::string::npos &&
          access(text.c_str(), F_OK) != 0) {
        return absl::NotFoundError(absl::StrCat("there is no file ", Quoted(text),
                                                "; a stored tensor is written ",
                                                Quoted("@" + text)));
      }
      ASSIGN_OR_RETURN(client::Input input, ReadOperand(text, dtype));
      name = field.descriptor->is_repeated() ? absl::StrCat(field.name, position) : field.name;
      input.name = name;
      request_.inputs.push_back(std::move(input));
    }
    if (field.holds_values() && position == operands_.size()) operands_.push_back(name);
    if (field.descriptor->is_repeated()) {
      message_.GetReflection()->AddString(&message_, field.descriptor, name);
    } else {
      message_.GetReflection()->SetString(&message_, field.descriptor, name);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<client::Request> Finish(const OperationArguments& arguments) && {
    if (arguments.in_place) RETURN_IF_ERROR(KeepReplacedOperands());
    if (arguments.in_place && (operands_.empty() || !std::ranges::all_of(operands_, IsStored))) {
      return InvalidArgument("--in-place needs a stored operand, such as @table");
    }
    for (const Name& name : arguments.in_place ? operands_ : arguments.results) {
      step_.add_results(name);
    }
    // The server refuses to guess whether an update of a stored tensor is meant in place.
    const bool copies = operation_.updates() && step_.results().empty();
    for (size_t i = 0; copies && i < operands_.size(); ++i) {
      step_.add_results(operands_.size() == 1 ? "result" : absl::StrCat("result", i));
    }
    RETURN_IF_ERROR(AddDefaults(arguments));
    return std::move(request_);
  }

 private:
  // In place, a computation's results replace as many of the first operands.
  absl::Status KeepReplacedOperands() {
    const FieldSchema* const field = operation_.results_field();
    if (field == nullptr) return absl::OkStatus();
    const auto& computation = static_cast<const v1::Computation&>(
        message_.GetReflection()->GetMessage(message_, field->descriptor));
    if (std::cmp_greater(computation.results_size(), operands_.size())) {
      return InvalidArgument("--in-place needs an operand to replace for each of ",
                             computation.results_size(), " results");
    }
    // With no results, the operation's own check says what is missing.
    if (!computation.results().empty()) operands_.resize(computation.results_size());
    return absl::OkStatus();
  }

  // The dtype of the tensor that the operation works on.
  absl::StatusOr<std::optional<Dtype>> ValueDtype(size_t position) {
    const bool has_operand = operation_.fields.front().use.role() == v1::ROLE_OPERAND;
    for (const FieldSchema& field : operation_.fields) {
      // An operation with no operand, such as `fill`, is told its dtype.
      if (!field.is_dtype() || has_operand || !operands_.empty()) continue;
      const int number = message_.GetReflection()->GetEnumValue(message_, field.descriptor);
      if (number != v1::DTYPE_UNSPECIFIED) return wire::DecodeDtype(number);
    }
    if (position >= operands_.size()) return std::nullopt;
    ASSIGN_OR_RETURN(const std::optional<TensorType> type, TypeOf(operands_[position]));
    return type ? std::optional(type->dtype) : std::nullopt;
  }

  // Nothing if the request will be refused anyway: for no name, or a stored one with no server.
  absl::StatusOr<std::optional<TensorType>> TypeOf(const Name& name) {
    const auto input = std::ranges::find(request_.inputs, name, &client::Input::name);
    if (input != request_.inputs.end()) return input->tensor.type();
    if (server_ == nullptr || !IsStored(name)) return std::nullopt;
    ASSIGN_OR_RETURN(const auto stored, server_->Describe(name, options_));
    return wire::DecodeType(stored);
  }

  // The protocol's zero and empty list would mislead here, so these are JAX's and NumPy's defaults.
  absl::Status AddDefaults(const OperationArguments& arguments) {
    const google::protobuf::Reflection& reflection = *message_.GetReflection();
    for (const FieldSchema& field : operation_.fields) {
      const bool wants_last = !field.use.last_dim_of().empty();
      const std::string& source = wants_last ? field.use.last_dim_of() : field.use.all_dims_of();
      const auto given = arguments.fields.find(field.name);
      if (source.empty() || (given != arguments.fields.end() && !given->second.empty())) continue;
      const Name name =
          reflection.GetString(message_, message_.GetDescriptor()->FindFieldByName(source));
      ASSIGN_OR_RETURN(const std::optional<TensorType> type, TypeOf(name));
      const int64_t rank = type ? std::ssize(type->shape) : 0;
      if (wants_last) {
        reflection.SetInt64(&message_, field.descriptor, std::max<int64_t>(rank - 1, 0));
      } else {
        for (int64_t dim = 0; dim < rank; ++dim)
          reflection.AddInt64(&message_, field.descriptor, dim);
      }
    }
    return absl::OkStatus();
  }

  const schema::OperationSchema& operation_;
  client::Client* server_;
  const client::CallOptions& options_;
  client::Request request_;
  v1::Step& step_;
  Message& message_;
  Names operands_;  // Of the first field that holds values.
};

}  // namespace

absl::StatusOr<client::Request> BuildRequest(const schema::OperationSchema& operation,
                                             const OperationArguments& arguments,
                                             client::Client* server,
                                             const client::CallOptions& options) {
  StepBuilder builder(operation, server, options);
  for (const bool attributes : {true, false}) {
    for (const FieldSchema& field : operation.fields) {
      const auto given = arguments.fields.find(field.name);
      if (given == arguments.fields.end() || field.names_tensor() == attributes) {
        continue;
      }
      for (size_t i = 0; i < given->second.size(); ++i) {
        const absl::Status status = builder.Add(field, given->second[i], i);
        if (status.ok()) continue;
        return WithContext("--" + absl::StrReplaceAll(field.name, {{"_", "-"}}), status);
      }
    }
  }
  return std::move(builder).Finish(arguments);
}

absl::Status AddVersions(const Strings& conditions,
                         google::protobuf::Map<std::string, uint64_t>& versions) {
  for (const std::string& condition : conditions) {
    const size_t equals = condition.rfind('=');
    uint64_t version = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(condition.substr(equals + 1), &version)) {
      return InvalidArgument("--if-version is ", Quoted(condition), ", but must be NAME=VERSION");
    }
    versions[StoredName(condition.substr(0, equals))] = version;
  }
  return absl::OkStatus();
}

}  // namespace tensorops::cli
