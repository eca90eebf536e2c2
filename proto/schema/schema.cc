#include "proto/schema/schema.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "google/protobuf/descriptor.pb.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::schema {
namespace {

namespace pb = google::protobuf;

// The descriptor of operations.proto, with the comments that the compiled-in one lacks.
constexpr unsigned char kDescriptorSet[] = {
#include "descriptors.inc"
};

// The comment above each message and field, by its path in the file's descriptor.
using Comments = std::map<std::vector<int>, std::string>;

Comments ReadComments() {
  pb::FileDescriptorSet files;
  Comments comments;
  if (!files.ParseFromArray(kDescriptorSet, sizeof(kDescriptorSet))) return comments;
  for (const auto& location : files.file(0).source_code_info().location()) {
    if (!location.has_leading_comments()) continue;
    comments[{std::from_range, location.path()}] = absl::StrJoin(
        absl::StrSplit(location.leading_comments(), absl::ByAnyChar(" \n"), absl::SkipEmpty()),
        " ");
  }
  return comments;
}

OperationSchema ReadOperation(const pb::FieldDescriptor& in_step, Comments& comments) {
  constexpr int kMessages = pb::FileDescriptorProto::kMessageTypeFieldNumber;
  constexpr int kFields = pb::DescriptorProto::kFieldFieldNumber;
  const pb::Descriptor& message = *in_step.message_type();
  OperationSchema operation{&in_step, std::string(in_step.name()),
                            comments[{kMessages, message.index()}]};
  for (int i = 0; i < message.field_count(); ++i) {
    const pb::FieldDescriptor& field = *message.field(i);
    operation.fields.push_back({&field, std::string(field.name()),
                                comments[{kMessages, message.index(), kFields, i}],
                                field.options().GetExtension(v1::use)});
  }
  for (int i = 0; i < message.options().ExtensionSize(v1::result); ++i) {
    operation.results.push_back(message.options().GetExtension(v1::result, i));
  }
  return operation;
}

std::vector<OperationSchema> ReadOperations() {
  Comments comments = ReadComments();
  std::vector<OperationSchema> operations;
  const pb::OneofDescriptor& choice = *v1::Step::descriptor()->oneof_decl(0);
  operations.reserve(choice.field_count());
  for (int i = 0; i < choice.field_count(); ++i) {
    operations.push_back(ReadOperation(*choice.field(i), comments));
  }
  return operations;
}

// The first value is always PREFIX_UNSPECIFIED.
absl::string_view ShortName(const pb::EnumValueDescriptor& value) {
  const size_t prefix = value.type()->value(0)->name().size() - std::strlen("UNSPECIFIED");
  return absl::string_view(value.name()).substr(prefix);
}

}  // namespace

const FieldSchema* OperationSchema::results_field() const {
  const auto found = std::ranges::find_if(
      fields, [](const FieldSchema& field) { return field.use.gives_results(); });
  return found == fields.end() ? nullptr : &*found;
}

const std::vector<OperationSchema>& Operations() {
  static const auto* const kOperations = new std::vector<OperationSchema>(ReadOperations());
  return *kOperations;
}

std::vector<std::string> ShortNames(const pb::EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    names.push_back(absl::AsciiStrToLower(ShortName(*type.value(i))));
  }
  return names;
}

absl::StatusOr<int> EnumNumber(const pb::FieldDescriptor& field, absl::string_view text) {
  const pb::EnumDescriptor& type = *field.enum_type();
  const std::string name = absl::StrReplaceAll(text, {{"-", "_"}});
  for (int i = 0; i < type.value_count(); ++i) {
    const pb::EnumValueDescriptor& value = *type.value(i);
    if (absl::EqualsIgnoreCase(name, ShortName(value)) ||
        absl::EqualsIgnoreCase(name, value.name())) {
      return value.number();
    }
  }
  return InvalidArgument(field.name(), " is ", Quoted(text), ", but must be one of ",
                         absl::StrJoin(ShortNames(type), ", "));
}

}  // namespace tensorops::schema
