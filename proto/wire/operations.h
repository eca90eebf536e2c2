// Steps to and from their messages. Both directions follow the descriptors, field by field, so
// neither names any operation.
#pragma once

#include "absl/status/status.h"
#include "core/program/program.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::wire {

// Refuses unknown fields and enum values. Every other check is the core's.
absl::Status DecodeStep(const v1::Step& message, Step& step);

void EncodeStep(const Step& step, v1::Step& message);

}  // namespace tensorops::wire
