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
  // Set if the core may reorder the program's float arithmetic, so that results may differ from the
  // reference's by rounding.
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

  // Starts a chain of steps: from now on, operands may be views of other values, and steps must
  // have exact results.
  void Chain() { chained_ = true; }
  bool chained() const { return chained_; }

  // The most elements that a step should handle.
  int64_t budget() const { return medium() ? 20000 : 400; }

  // A shape that stays within the budget if each of its elements costs `cost`.
  Dims Shape(int64_t rank, int64_t cost = 1);

  // Draws a size from 0 to `most`. It is often `most`, and seldom 0.
  int64_t SizeUpTo(int64_t most);

  const Array& operator[](const Name& name) const { return current_.at(name); }
  Names NamesOfValues() const;

  Name Input(Array array, bool stored = false);

  // Adds an operand with random elements. In a chain, it is sometimes a view of an existing value
  // instead.
  Name Operand(Dtype dtype, const Dims& shape, ValueKind value_kind = ValueKind::kAny);
  Name OptionalScalar(Dtype dtype, ValueKind value_kind = ValueKind::kAny);

  // Redraws an input's elements, so that the order in which `combiner` reduces them changes the
  // result by rounding at most.
  void RedrawForCombiner(const Name& name, Combiner combiner);
  ValueKind ValueKindFor(Combiner combiner, Dtype dtype);

  // Adds a step, and returns its results' names: those in `results`, and new ones for the rest.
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
