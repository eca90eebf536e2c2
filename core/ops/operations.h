// The operations: a struct for each message of proto/tensorops/v1/operations.proto, which says what
// it means. The build writes the structs from that file.
//
// A struct has its message's fields, in order. Those that are `part_of` a group are in a member of
// that name: `put.update_rule.combiner`. A message-typed field, and a dtype, are std::optional.
//
//   signature()          lists the tensors that the operation names, and counts its results.
//   ForEachField(visit)  calls visit(name, member) for each field of the message, in order.
//   Apply(frame)         checks the operation and lowers it onto an engine. It is the one part that
//                        is written by hand, in the file of the operation's name.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "absl/status/status.h"
#include "core/engines/rules.h"
#include "core/ops/signature.h"
#include "core/tensor/layout.h"

namespace tensorops {

class Frame;

// A strided box. Each dynamic_ name, if given, is a 1-D tensor in place of its list.
struct Box {
  Dims offsets;
  Dims sizes;
  Dims strides;
  Name dynamic_offsets;
  Name dynamic_sizes;
  Name dynamic_strides;
  Dims drop_dims;
};

#include "core/ops/operations.inc"

}  // namespace tensorops
