// A stored tensor's attributes, and their messages.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::wire {

using AttributeMap = google::protobuf::Map<std::string, std::string>;

// Refuses a value that is not JSON, and attributes that are past their limit.
absl::StatusOr<Attributes> DecodeAttributes(const AttributeMap& map);
void EncodeAttributes(const Attributes& attributes, AttributeMap& map);

absl::StatusOr<AttributeChange> DecodeAttributeChange(const v1::AttributeChange& message);
void EncodeAttributeChange(const AttributeChange& change, v1::AttributeChange& message);

}  // namespace tensorops::wire
