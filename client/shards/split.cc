#include "client/shards/split.h"

#include <algorithm>

#include "client/shards/map.h"
#include "client/shards/operations.h"
#include "client/shards/values.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops::shards {
namespace {

class Splitter {
 public:
  Splitter(const ShardedRequest& request, const Tables& tables) : values_(request, tables) {}

  // Splits one step. `results` are what the check of the whole request inferred for it.
  absl::Status Add(const Step& step, const Signature& signature, StepKind kind,
                   absl::Span<const Inferred> results) {
    if (results.empty() || !results[0].type) RETURN_IF_ERROR(values_.Check(step));
    if (kind == StepKind::kUnused) return absl::OkStatus();
    if (kind == StepKind::kCreate) return Create(step, results[0]);
    const auto* map = std::get_if<Map>(&step.operation);
    if (map != nullptr && kind != StepKind::kLocal) return AddMap(step, *map, kind, results[0]);
    const View* view =
        kind == StepKind::kLocal ? nullptr : values_.ViewOf(signature.operands[0].name);
    // An empty tensor has no elements to fetch, so a step on one runs in this process.
    if (view == nullptr || ElementCount(view->type().shape) == 0) return RunLocally(step, results);
    const Name& name = results[0].name;
    if (kind == StepKind::kUpdate) {
      ASSIGN_OR_RETURN(split_.update, SplitUpdateStep(step, *view, values_));
    } else if (kind == StepKind::kRead) {
      ASSIGN_OR_RETURN(ShardedRead read, SplitReadStep(step, *view, NextPrefix(), values_));
      Keep(name, std::move(read));
    } else {
      ASSIGN_OR_RETURN(const auto narrowed, SplitViewStep(step, *view, values_));
      std::visit([&](const auto& value) { values_.Define(name, value); }, narrowed);
    }
    return absl::OkStatus();
  }

  absl::Status AddOutput(const Name& name) {
    if (!places_.contains(name)) {
      ASSIGN_OR_RETURN(ShardedRead read, ReadValue(name));
      Keep(name, std::move(read));
    }
    split_.outputs.emplace_back(name, places_.at(name));
    return absl::OkStatus();
  }

  Split Finish() && { return std::move(split_); }

 private:
  std::string NextPrefix() const { return absl::StrCat(split_.reads.size(), "."); }

  void Keep(const Name& name, ShardedRead read) {
    places_[name] = split_.reads.size();
    split_.reads.push_back(std::move(read));
  }

  absl::Status AddMap(const Step& step, const Map& map, StepKind kind, const Inferred& result) {
    // A view may have become a tensor here, as that of an empty tensor does.
    if (std::ranges::none_of(map.operands,
                             [&](const Name& name) { return values_.ViewOf(name); })) {
      return RunLocally(step, {&result, 1});
    }
    // The check of the whole request gives no type if an operand's shape depended on data.
    ASSIGN_OR_RETURN(const Plan plan, values_.PlanOf(step));
    const TensorType type = plan.results[0].type.value_or(TensorType());
    if (kind == StepKind::kUpdate) {
      ASSIGN_OR_RETURN(split_.update, SplitMapUpdate(map, type, values_));
    } else {
      ASSIGN_OR_RETURN(ShardedRead read, SplitMapRead(map, type, NextPrefix(), values_));
      Keep(result.name, std::move(read));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<ShardedRead> ReadValue(const Name& name) {
    if (const View* view = values_.ViewOf(name)) return ReadView(*view, NextPrefix());
    ASSIGN_OR_RETURN(Tensor tensor, values_.TensorOf(name));
    if (tensor.buffer()->borrowed()) {
      ASSIGN_OR_RETURN(tensor, Clone(tensor, values_.context()));
    }
    return ShardedRead::Of(tensor);
  }

  absl::Status RunLocally(const Step& step, absl::Span<const Inferred> results) {
    ASSIGN_OR_RETURN(const std::vector<Output> outputs, values_.Run(step));
    for (size_t i = 0; i < outputs.size(); ++i) values_.Define(results[i].name, outputs[i].tensor);
    return absl::OkStatus();
  }

  absl::Status Create(const Step& step, const Inferred& result) {
    Creation& creation = split_.creation.emplace(Creation{result.name});
    if (const auto* fill = std::get_if<Fill>(&step.operation)) {
      ASSIGN_OR_RETURN(creation.values.tensor, values_.TensorOf(fill->value));
      creation.type = {fill->dtype.value_or(creation.values.tensor.dtype()), fill->shape};
      creation.fill = *fill;
      return absl::OkStatus();
    }
    if (const auto* copy = std::get_if<Copy>(&step.operation)) {
      creation.values = values_.InputOf(copy->operand);
    } else {
      ASSIGN_OR_RETURN(const std::vector<Output> outputs, values_.Run(step));
      creation.values.tensor = outputs[0].tensor;
    }
    creation.type = creation.values.tensor.type();
    return absl::OkStatus();
  }

  Values values_;
  absl::flat_hash_map<absl::string_view, size_t> places_;  // Each name's index in `split_.reads`.
  Split split_;
};

}  // namespace

absl::StatusOr<Plan> CheckOnWholeTensors(const Program& program, std::vector<NamedType> inputs,
                                         const Tables& tables) {
  for (const NamedType& input : inputs) {
    if (!IsStored(input.name)) continue;
    return InvalidArgument("input ", Quoted(input.name), " has a stored tensor's name");
  }
  for (const TablePtr& table : tables) inputs.push_back({table->name, table->type});
  return CheckProgram(program, inputs);
}

absl::StatusOr<Split> SplitRequest(const ShardedRequest& request, const StepKinds& kinds,
                                   const Tables& tables) {
  const Program& program = request.program;
  std::vector<NamedType> inputs;
  inputs.reserve(request.inputs.size() + tables.size());
  for (const client::Input& input : request.inputs)
    inputs.push_back({input.name, input.tensor.type()});
  ASSIGN_OR_RETURN(const Plan plan, CheckOnWholeTensors(program, std::move(inputs), tables));

  Splitter splitter(request, tables);
  absl::Span<const Inferred> results = plan.results;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Signature signature = SignatureOf(program.steps[i]);
    const absl::Status status =
        splitter.Add(program.steps[i], signature, kinds[i], results.first(signature.results));
    if (!status.ok()) return WithStepContext(program, i, status);
    results.remove_prefix(signature.results);
  }
  for (const Inferred& output : plan.outputs) RETURN_IF_ERROR(splitter.AddOutput(output.name));
  return std::move(splitter).Finish();
}

}  // namespace tensorops::shards
