#include "proto/schema/schema.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/program/program.h"
#include "core/base/status.h"
#include "google/protobuf/descriptor.pb.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::schema {
namespace {

namespace pb = google::protobuf;

// The .proto files' descriptors, with the comments that the compiled-in ones lack.
constexpr unsigned char kDescriptorSet[] = {
#include "descriptors.inc"
};

template <typename Descriptor>
std::string Comment(const Descriptor& descriptor) {
  pb::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return "";
  return absl::StrJoin(
      absl::StrSplit(location.leading_comments, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

FieldRole RoleOf(const pb::FieldDescriptor& field) {
  if (field.type() != pb::FieldDescriptor::TYPE_STRING) return FieldRole::kAttribute;
  const absl::string_view name = field.name();
  const bool indices = absl::EndsWith(name, "indices") || absl::StartsWith(name, "dynamic_") ||
                       name == "index" || name == "offsets" || name == "mask";
  return indices ? FieldRole::kIndices : FieldRole::kValues;
}

bool HoldsNewValues(const FieldSchema& field) {
  return field.name == "update" || field.name == "updates" || field.name == "src";
}

std::vector<OperationSchema> ReadOperations() {
  pb::FileDescriptorSet files;
  pb::DescriptorPool commented;
  if (files.ParseFromArray(kDescriptorSet, sizeof(kDescriptorSet))) {
    for (const pb::FileDescriptorProto& file : files.file()) {
      // The service's file needs imports that are not in the set, and holds no operation.
      if (file.service().empty()) commented.BuildFile(file);
    }
  }

  std::vector<OperationSchema> operations;
  const pb::OneofDescriptor& choice = *v1::Step::descriptor()->FindOneofByName("operation");
  for (int i = 0; i < choice.field_count(); ++i) {
    const pb::Descriptor& message = *choice.field(i)->message_type();
    const pb::Descriptor& source = *commented.FindMessageTypeByName(message.full_name());
    std::vector<FieldSchema> fields;
    for (int j = 0; j < message.field_count(); ++j) {
      const pb::FieldDescriptor& field = *message.field(j);
      fields.push_back(
          {&field, std::string(field.name()), Comment(*source.field(j)), RoleOf(field)});
    }
    const bool updates = std::ranges::any_of(fields, HoldsNewValues);
    operations.push_back({choice.field(i), std::string(choice.field(i)->name()), Comment(source),
                          std::move(fields), updates});
  }
  return operations;
}

// The first value is always PREFIX_UNSPECIFIED.
absl::string_view ShortName(const pb::EnumValueDescriptor& value) {
  const size_t prefix = value.type()->value(0)->name().size() - std::strlen("UNSPECIFIED");
  return absl::string_view(value.name()).substr(prefix);
}

}  // namespace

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
