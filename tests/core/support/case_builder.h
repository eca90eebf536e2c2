// Builds a random program and its inputs, a step at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "core/program/program.h"
#include "tests/core/support/draw.h"
#include "tests/reference/interpreter.h"

namespace tensorops::testing {

struct Case {
  uint64_t seed = 0;
  Program program;
  reference::Values values;  // The inputs and the stored tensors.
  // The program may choose the order of its float arithmetic, and so its rounding.
  bool any_order = false;
};

enum class Scale : uint8_t { kSmall, kMedium };

class CaseBuilder : public Draw {
 public:
  CaseBuilder(uint64_t seed, Scale scale) : Draw(seed), scale_(scale), case_{.seed = seed} {}

  const Case& built() const { return case_; }
  bool medium() const { return scale_ == Scale::kMedium; }

  // Whether the program fails with the steps so far. Nothing can then be added.
  bool failed() const { return failed_; }

  // From here on, operands may be views of other values, and steps must have exact results.
  void Chain() { chained_ = true; }
  bool chained() const { return chained_; }

  // The most elements that a step should handle.
  int64_t budget() const { return medium() ? 20000 : 400; }

  // A shape that stays within the budget if each of its elements costs `cost`.
  Dims Shape(int64_t rank, int64_t cost = 1);

  // From 0 to `most`: often all of it, and seldom nothing.
  int64_t SizeUpTo(int64_t most);

  const Array& operator[](const Name& name) const { return current_.at(name); }
  Names NamesOfValues() const;

  Name Input(Array array, bool stored = false);

  // Random elements; in a chain, sometimes a view of a value that exists.
  Name Operand(Dtype dtype, const Dims& shape, ValueKind value_kind = ValueKind::kAny);
  Name OptionalScalar(Dtype dtype, ValueKind value_kind = ValueKind::kAny);

  // Gives an input new elements, on which the order of `combiner` matters by rounding at most.
  void RedrawForCombiner(const Name& name, Combiner combiner);
  ValueKind ValueKindFor(Combiner combiner, Dtype dtype);

  // Names the results afresh, except where `results` names them.
  Names AddStep(Operation operation, Names results = {});

  Program& program() { return case_.program; }

 private:
  Name NewName() { return "v" + std::to_string(names_++); }
  Name ViewOf(const Name& base, const Dims& shape);

  Scale scale_;
  Case case_;
  reference::Values current_;
  int names_ = 0;
  bool chained_ = false;
  bool failed_ = false;
};

}  // namespace tensorops::testing
