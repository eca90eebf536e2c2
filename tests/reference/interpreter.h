// A slow, literal interpreter of programs: the oracle for the core's tests. It shares the core's
// attribute structs and none of its logic.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/program/program.h"
#include "tests/reference/array.h"

namespace tensorops::reference {

using Values = std::map<Name, Array>;

struct Trace {
  std::vector<TensorType> result_types;  // Of every step, in order.
  Names outputs;
  Values values;    // What every name holds at the end.
  Dims first_rows;  // Where each append put its rows.
};

// The program must meet every constraint, and fill must not be random. Gives nothing if an index
// rule makes the program fail with OUT_OF_RANGE.
std::optional<Trace> Interpret(const Program& program, Values values);

}  // namespace tensorops::reference
