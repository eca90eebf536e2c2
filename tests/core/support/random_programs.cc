#include <algorithm>
#include <utility>

#include "tests/core/support/random_operations.h"

namespace tensorops::testing {
namespace {

// An update of stored tensors writes back to them.
Names InPlaceResults(const Operation& operation, const Name& operand) {
  const auto* scatter = std::get_if<Scatter>(&operation);
  Names results = scatter != nullptr ? scatter->inputs : Names{operand};
  for (Name& name : results) {
    if (!IsStored(name)) name.clear();
  }
  return results;
}

Name RandomOperand(CaseBuilder& builder, Dtype dtype, int64_t least_rank, bool stored) {
  const int64_t rank = builder.medium() ? builder.Among({1, 1, 2, 2, 2, 3, 3, 4})
                                        : builder.Among({0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7});
  return builder.Input(builder.Elements(dtype, builder.Shape(std::max(rank, least_rank))), stored);
}

}  // namespace

const std::vector<Generator>& Generators() {
  static const std::vector<Generator> kGenerators = [] {
    std::vector<Generator> all = IndexingGenerators();
    all.append_range(StridedGenerators());
    return all;
  }();
  return kGenerators;
}

Case RandomStep(const Generator& generator, uint64_t seed, Scale scale) {
  CaseBuilder builder(seed, scale);
  const Dtype dtype = builder.AnyDtype();
  const Name operand = RandomOperand(builder, dtype, generator.least_rank, builder.OneIn(2));
  const Operation operation = generator.draw(builder, operand);
  if (generator.updates && !builder.OneIn(4)) {
    builder.AddStep(operation, InPlaceResults(operation, operand));
  } else if (builder.OneIn(5)) {
    builder.AddStep(operation, {"@new"});
  } else {
    builder.AddStep(operation);
    builder.program().steps.back().results.clear();
  }
  return builder.built();
}

Case RandomProgram(uint64_t seed, Scale scale) {
  CaseBuilder builder(seed, scale);
  builder.Chain();
  builder.program().overwrite = true;
  const Dtype dtype = builder.AnyDtype();
  const Names stored = {RandomOperand(builder, dtype, 1, true),
                        RandomOperand(builder, dtype, 0, true)};
  Names made;
  for (int64_t steps = builder.Int(2, 6); steps > 0 && !builder.failed();) {
    const Generator generator = builder.From(Generators());
    const Name operand = builder.From(made.empty() || builder.OneIn(2) ? stored : made);
    if (builder[operand].rank() < generator.least_rank || builder[operand].rank() > 8 ||
        std::ssize(builder[operand].values) > 4 * builder.budget() ||
        (!generator.updates && builder.OneIn(2))) {
      continue;
    }
    const Operation operation = generator.draw(builder, operand);
    Names results;
    if (generator.updates && !builder.OneIn(4)) {
      results = InPlaceResults(operation, operand);
    } else if (builder.OneIn(3)) {
      results = {builder.Among<Name>({stored[0], stored[1], "@new"})};
    }
    made.append_range(builder.AddStep(operation, results));
    --steps;
  }
  if (!builder.OneIn(4)) {
    for (const Name& name : builder.NamesOfValues()) {
      if (builder.OneIn(3)) builder.program().outputs.push_back(name);
    }
  }
  return builder.built();
}

Dims BroadcastableTo(Draw& draw, const Dims& shape) {
  if (!draw.OneIn(4)) return shape;
  Dims smaller = reference::Part(shape, draw.Int(0, std::ssize(shape)));
  for (int64_t& size : smaller) {
    if (draw.OneIn(3)) size = 1;
  }
  return smaller;
}

Names WithExtraInputs(CaseBuilder& builder, const Name& operand) {
  Names names = {operand};
  for (int more = builder.Among({0, 0, 0, 0, 1, 2}); more > 0; --more) {
    Array companion = builder.Elements(builder.AnyDtype(), builder[operand].shape);
    names.push_back(builder.Input(std::move(companion), builder.OneIn(2)));
  }
  return names;
}

std::vector<Dtype> DtypesOf(const CaseBuilder& builder, const Names& names) {
  std::vector<Dtype> dtypes;
  for (const Name& name : names) dtypes.push_back(builder[name].dtype);
  return dtypes;
}

}  // namespace tensorops::testing
