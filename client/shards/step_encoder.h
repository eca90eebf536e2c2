// The steps that shards are sent, as messages.
#pragma once

#include "core/program/program.h"
#include "tensorops/v1/operations.pb.h"

namespace tensorops::shards {

// For those operations, and those of their fields, that pieces use.
void EncodeStep(const Step& step, v1::Step& message);

}  // namespace tensorops::shards
