// The operations as the protocol's descriptors tell them, for front ends that build steps by name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/descriptor.h"

namespace tensorops::schema {

enum class FieldRole : uint8_t {
  kAttribute,
  kValues,   // Names a tensor. All such fields of an operation share the first one's dtype.
  kIndices,  // Names a tensor of indices, or a mask.
};

struct FieldSchema {
  const google::protobuf::FieldDescriptor* descriptor;
  std::string name;
  std::string help;
  FieldRole role;
};

struct OperationSchema {
  const google::protobuf::FieldDescriptor* descriptor;  // In Step.
  std::string name;
  std::string help;
  std::vector<FieldSchema> fields;
  bool updates;  // Its results are new values for its first field's tensors.
};

const std::vector<OperationSchema>& Operations();

// An enum's values as people write them: "add" for COMBINER_ADD.
std::vector<std::string> ShortNames(const google::protobuf::EnumDescriptor& type);

// Takes a short name or a full one, in any case.
absl::StatusOr<int> EnumNumber(const google::protobuf::FieldDescriptor& field,
                               absl::string_view text);

}  // namespace tensorops::schema
