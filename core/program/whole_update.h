// Recognises a program that only changes each element of one stored tensor, from that element and
// its counterparts in other tensors. Once checked, such a program cannot fail and can run in any
// order, so a store can run it a part at a time with no undo log.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/engines/map/function.h"
#include "core/program/program.h"

namespace tensorops {

struct WholeUpdate {
  // Unset for any other program. `find` gives the input or stored tensor of a name, or an unset
  // tensor. The program is not checked: CheckProgram must accept it before the update is run.
  static std::optional<WholeUpdate> Of(const Program& program,
                                       absl::FunctionRef<Tensor(const Name&)> find);

  Function function;  // Its one result is the stored tensor's new element.
  absl::InlinedVector<Tensor, 2>
      operands;  // Its arguments, broadcast to the stored tensor's shape.
};

}  // namespace tensorops
