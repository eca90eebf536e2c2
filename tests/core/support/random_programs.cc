#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>
#include <utility>

#include "tests/core/support/random_operations.h"
#include "tests/core/support/random_rules.h"

namespace tensorops::testing {
namespace {

// An update of stored tensors writes back to them.
Names InPlaceResults(CaseBuilder& builder, const Operation& operation, const Name& operand) {
  Names results = {operand};
  if (const auto* scatter = std::get_if<Scatter>(&operation)) results = scatter->inputs;
  if (const auto* map = std::get_if<Map>(&operation)) {
    results = map->operands;
    if (builder.OneIn(4)) std::ranges::reverse(results);
    // A map's result may have another type than the operand that it replaces.
    builder.program().overwrite = true;
  }
  for (Name& name : results) {
    if (!IsStored(name) || std::ranges::count(results, name) > 1) name.clear();
  }
  return results;
}

const Generator& GeneratorNamed(std::string_view name) {
  return *std::ranges::find(Generators(), name, &Generator::name);
}

// The reference is slow, so a chain stops growing at values that are too large.
bool CanTake(const CaseBuilder& builder, const Generator& generator, const Name& operand) {
  return builder[operand].rank() >= generator.least_rank && builder[operand].rank() <= 8 &&
         std::ssize(builder[operand].values) <= 4 * builder.budget();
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
    builder.AddStep(operation, InPlaceResults(builder, operation, operand));
  } else if (builder.OneIn(5)) {
    builder.AddStep(operation, {"@new"});
  } else {
    builder.AddStep(operation);
    // Only an update of a stored tensor must name its results.
    Step& step = builder.program().steps.back();
    const auto updates_stored = [](const Operand& each) {
      return each.use == Use::kUpdate && IsStored(each.name);
    };
    if (std::ranges::none_of(SignatureOf(step).operands, updates_stored)) step.results.clear();
  }
  return builder.built();
}

Case RandomProgram(uint64_t seed, Scale scale, const std::vector<Generator>& generators) {
  CaseBuilder builder(seed, scale);
  builder.Chain();
  builder.program().overwrite = true;
  const Dtype dtype = builder.AnyDtype();
  const Names stored = {RandomOperand(builder, dtype, 1, true),
                        RandomOperand(builder, dtype, 0, true)};
  Names made;
  for (int64_t steps = builder.Int(2, 6); steps > 0 && !builder.failed();) {
    const Generator generator = builder.From(generators);
    const Name operand = builder.From(made.empty() || builder.OneIn(2) ? stored : made);
    if (!CanTake(builder, generator, operand) || (!generator.updates && builder.OneIn(2))) continue;
    const Operation operation = generator.draw(builder, operand);
    Names results;
    if (generator.updates && !builder.OneIn(4)) {
      results = InPlaceResults(builder, operation, operand);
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

Case RandomResizingProgram(uint64_t seed, Scale scale) {
  auto generators = std::views::transform(
      std::array{"append", "append", "resize", "resize", "resize", "put", "map", "slice", "copy"},
      GeneratorNamed);
  return RandomProgram(seed, scale, {std::from_range, generators});
}

Case RandomExponentialMap(uint64_t seed, Scale scale) {
  CaseBuilder builder(seed, scale);
  const Dtype dtype = builder.Among({Dtype::kF16, Dtype::kBF16, Dtype::kF32, Dtype::kF64});
  const Name x = RandomOperand(builder, dtype, 0, builder.OneIn(2));
  const Name y = builder.Operand(dtype, BroadcastableTo(builder, builder[x].shape));
  const auto instruction = builder.Among<Instruction>({{"out", Opcode::kExp, {"x0"}},
                                                       {"out", Opcode::kLog, {"x0"}},
                                                       {"out", Opcode::kPow, {"x0", "x1"}}});
  builder.AddStep(Map{{x, y}, Computation{{instruction}, {"out"}}}, {IsStored(x) ? x : ""});
  Case test_case = builder.built();
  test_case.any_order = true;
  return test_case;
}

Case RandomRead(uint64_t seed, Scale scale) {
  CaseBuilder builder(seed, scale);
  builder.Chain();
  Name value = RandomOperand(builder, builder.AnyDtype(), 0, true);
  const auto add = [&](const Generator& generator) {
    if (builder.failed() || !CanTake(builder, generator, value)) return;
    value = builder.AddStep(generator.draw(builder, value))[0];
  };
  for (int64_t views = builder.Int(0, 2); views > 0; --views) {
    add(GeneratorNamed(
        builder.Among({"slice", "subview", "dynamic_slice", "transpose", "reshape"})));
  }
  if (builder.OneIn(2)) {
    add(GeneratorNamed(builder.Among({"take", "gather", "dense_gather", "linear_gather", "bag"})));
  }
  if (builder.OneIn(2)) add(builder.From(Generators()));
  builder.program().outputs = {value};
  if (builder.OneIn(4)) builder.program().outputs.push_back(builder.From(builder.NamesOfValues()));
  return builder.built();
}

Case RandomWholeUpdate(uint64_t seed, Scale scale) {
  CaseBuilder builder(seed, scale);
  const Name target = RandomOperand(builder, builder.AnyDtype(), 0, true);
  // In a chain, an operand may be a view of the target.
  if (builder.OneIn(5)) builder.Chain();
  const auto [dtype, shape] = builder[target].type();
  Box whole{.offsets = Dims(shape.size(), 0), .sizes = shape};
  if (builder.OneIn(2)) {
    builder.AddStep(Subview{target, whole});
    builder.AddStep(Reshape{target, shape});
  }
  if (builder.OneIn(2)) {
    if (!shape.empty() && shape[0] > 0 && builder.OneIn(6)) {
      whole.strides.assign(shape.size(), 1);
      whole.strides[0] = -1;
      whole.offsets[0] = shape[0] - 1;
    }
    const Name update =
        builder.OneIn(8) ? target : builder.Operand(dtype, BroadcastableTo(builder, shape));
    builder.AddStep(UpdateSubview{target, whole, update, RandomUpdateRule(builder, {dtype})},
                    {target});
  } else {
    const Generator& generator = GeneratorNamed(builder.OneIn(8) ? "update_subview" : "map");
    builder.AddStep(generator.draw(builder, target), {target});
    builder.program().overwrite = true;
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
