// The operations as operations.proto describes them, for front ends that build steps by name.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/descriptor.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::schema {

struct FieldSchema {
  bool names_tensor() const { return use.role() != v1::ROLE_UNSPECIFIED; }
  // Whether the tensor that it names has the operand's dtype.
  bool holds_values() const { return names_tensor() && use.role() != v1::ROLE_INDICES; }
  // Whether it chooses the dtype of the result.
  bool is_dtype() const { return descriptor->enum_type() == v1::Dtype_descriptor(); }

  const google::protobuf::FieldDescriptor* descriptor;
  std::string name;
  std::string help;
  v1::FieldUse use;
};

struct OperationSchema {
  // Whether its results are new values for the tensors of its first field.
  bool updates() const { return fields.front().use.role() == v1::ROLE_UPDATED; }
  // The computation that has a result for each of the operation's, or null if it has none such.
  const FieldSchema* results_field() const;

  const google::protobuf::FieldDescriptor* descriptor;  // The field of Step that holds it.
  std::string name;
  std::string help;
  std::vector<FieldSchema> fields;
  std::vector<v1::Role> results;  // Empty unless the message lists them.
};

const std::vector<OperationSchema>& Operations();

// An enum's values as people write them: "add" for COMBINER_ADD.
std::vector<std::string> ShortNames(const google::protobuf::EnumDescriptor& type);

// Takes a short name or a full one, in any case.
absl::StatusOr<int> EnumNumber(const google::protobuf::FieldDescriptor& field,
                               absl::string_view text);

}  // namespace tensorops::schema
