// A generator of valid random steps for each operation.
#pragma once

#include <vector>

#include "tests/core/support/case_builder.h"

namespace tensorops::testing {

struct Generator {
  const char* name;
  // Draws the attributes and the other operands of an operation on `operand`.
  Operation (*draw)(CaseBuilder& builder, const Name& operand);
  int64_t least_rank = 0;  // The lowest rank that the operand may have.
  bool updates = false;    // Its result can be written over its operand.
};

std::vector<Generator> IndexingGenerators();
std::vector<Generator> StridedGenerators();

// One for each operation.
const std::vector<Generator>& Generators();

// One step, on an input or on a stored tensor.
Case RandomStep(const Generator& generator, uint64_t seed, Scale scale);

// One step of a kind that is common in models, and so has a vector loop of its own.
Case RandomModelStep(uint64_t seed);

// Several steps on stored tensors, which read views of what they write.
Case RandomProgram(uint64_t seed, Scale scale,
                   const std::vector<Generator>& generators = Generators());

// The same, with cuts, growth and updates of one tensor close together.
Case RandomResizingProgram(uint64_t seed, Scale scale);

// One EXP, LOG or POW, whose results may differ from the reference's by rounding.
Case RandomExponentialMap(uint64_t seed, Scale scale);

// A few steps that write no stored tensor, and mostly read one through views.
Case RandomRead(uint64_t seed, Scale scale);

// A program that changes every element of one stored tensor, or that narrowly misses doing so.
Case RandomWholeUpdate(uint64_t seed, Scale scale);

// The rest are helpers for the generators.

// A shape that broadcasts to `shape`.
Dims BroadcastableTo(Draw& draw, const Dims& shape);

// An axis as a caller may write it: sometimes counted from the end.
inline int64_t MaybeNegativeAxis(Draw& draw, int64_t axis, int64_t rank) {
  return draw.OneIn(3) ? axis - rank : axis;
}

// Returns `operand`, and sometimes further new tensors of its shape, for a variadic operation.
Names WithExtraInputs(CaseBuilder& builder, const Name& operand);
std::vector<Dtype> DtypesOf(const CaseBuilder& builder, const Names& names);

}  // namespace tensorops::testing
