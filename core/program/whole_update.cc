#include "core/program/whole_update.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace tensorops {
namespace {

using Operands = absl::InlinedVector<Tensor, 2>;

bool IsStatic(const Box& box) {
  return box.dynamic_offsets.empty() && box.dynamic_sizes.empty() && box.dynamic_strides.empty();
}

// Whether checking the step does all that running it would. Clients send such steps to make sure of
// a tensor's shape.
bool OnlyChecks(const Step& step) {
  const auto* const view = std::get_if<Subview>(&step.operation);
  return std::ranges::none_of(step.results, IsStored) &&
         (view != nullptr ? IsStatic(view->box) : std::holds_alternative<Reshape>(step.operation));
}

// Unset unless the rule combines each element with one other, and nothing more.
std::optional<Computation> AsComputation(const UpdateRule& rule) {
  constexpr std::pair<Combiner, Opcode> kOpcodes[] = {{Combiner::kAdd, Opcode::kAdd},
                                                      {Combiner::kSubtract, Opcode::kSubtract},
                                                      {Combiner::kMultiply, Opcode::kMultiply},
                                                      {Combiner::kMin, Opcode::kMin},
                                                      {Combiner::kMax, Opcode::kMax},
                                                      {Combiner::kAnd, Opcode::kAnd},
                                                      {Combiner::kOr, Opcode::kOr},
                                                      {Combiner::kXor, Opcode::kXor}};
  if (rule.exclude_self) return std::nullopt;
  if (rule.computation) return rule.computation;
  if (rule.combiner == Combiner::kDefault || rule.combiner == Combiner::kReplace) {
    return Computation{.results = {"new0"}};
  }
  for (const auto& [combiner, opcode] : kOpcodes) {
    if (combiner == rule.combiner) return Computation{{{"out", opcode, {"old0", "new0"}}}, {"out"}};
  }
  return std::nullopt;
}

std::optional<Function> FunctionOf(const UpdateSubview& update, const Tensor& stored) {
  const Box& box = update.box;
  const std::optional<Computation> computation = AsComputation(update.update_rule);
  if (!computation || !IsStatic(box) || box.sizes != stored.shape() || !box.drop_dims.empty() ||
      !std::ranges::all_of(box.strides, [](int64_t stride) { return stride == 1; })) {
    return std::nullopt;
  }
  absl::StatusOr<Function> function = Function::Compile(*computation, {stored.dtype()});
  return function.ok() ? std::optional(*std::move(function)) : std::nullopt;
}

std::optional<Function> FunctionOf(const Map& map, const Operands& operands) {
  if (!map.computation) return std::nullopt;
  absl::InlinedVector<Dtype, 4> dtypes;
  for (const Tensor& operand : operands) dtypes.push_back(operand.dtype());
  absl::StatusOr<Function> function = Function::CompileMap(*map.computation, dtypes);
  return function.ok() ? std::optional(*std::move(function)) : std::nullopt;
}

}  // namespace

std::optional<WholeUpdate> WholeUpdate::Of(const Program& program,
                                           absl::FunctionRef<Tensor(const Name&)> find) {
  if (program.steps.empty() || !program.outputs.empty() || !program.attributes.empty())
    return std::nullopt;
  const Step& last = program.steps.back();
  const auto* const update = std::get_if<UpdateSubview>(&last.operation);
  const auto* const map = std::get_if<Map>(&last.operation);
  if ((update == nullptr && map == nullptr) || last.results.size() != 1 ||
      !UpdatesInPlace(last, SignatureOf(last), 0) ||
      !std::all_of(program.steps.begin(), program.steps.end() - 1, OnlyChecks)) {
    return std::nullopt;
  }
  const Tensor stored = find(last.results.front());
  if (!stored) return std::nullopt;
  Operands operands;
  for (const Name& name : map != nullptr ? map->operands : Names{update->operand, update->update}) {
    const Tensor tensor = find(name);
    const auto layout = tensor ? tensor.layout().BroadcastTo(stored.shape()) : std::nullopt;
    if (!layout || tensor.rank() > stored.rank()) return std::nullopt;
    operands.push_back(tensor.View(*layout));
  }
  std::optional<Function> function =
      map != nullptr ? FunctionOf(*map, operands) : FunctionOf(*update, stored);
  if (!function || function->result_count() != 1 || function->result_dtype(0) != stored.dtype()) {
    return std::nullopt;
  }
  return WholeUpdate{*std::move(function), std::move(operands)};
}

}  // namespace tensorops
