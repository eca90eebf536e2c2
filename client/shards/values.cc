#include "client/shards/values.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops::shards {
namespace {

Names OperandsOf(const Step& step) {
  Names names;
  for (const Operand& operand : SignatureOf(step).operands) {
    if (!operand.name.empty() && !std::ranges::contains(names, operand.name)) {
      names.push_back(operand.name);
    }
  }
  return names;
}

}  // namespace

Values::Values(const ShardedRequest& request, const Tables& tables) : request_(request) {
  for (const client::Input& input : request.inputs) values_.emplace(input.name, input);
  for (const TablePtr& table : tables) values_.emplace(table->name, View(*table));
}

TensorType Values::TypeOf(const Name& name) const {
  const View* view = ViewOf(name);
  return view != nullptr ? view->type() : InputOf(name).tensor.type();
}

absl::StatusOr<Tensor> Values::TensorOf(const Name& name) {
  if (name.empty()) return Tensor();
  auto* input = std::get_if<client::Input>(&values_.at(name));
  if (input == nullptr) return Tensor::Allocate(TypeOf(name), *context().allocator);
  if (input->load || !input->tensor.layout().IsContiguous()) {
    ASSIGN_OR_RETURN(input->tensor,
                     input->load ? input->load(input->tensor) : Clone(input->tensor, context()));
    input->load = nullptr;
  }
  return input->tensor;
}

absl::StatusOr<Plan> Values::PlanOf(const Step& step) const {
  std::vector<NamedType> types;
  for (const Name& name : OperandsOf(step)) types.push_back({name, TypeOf(name)});
  const Program& whole = request_.program;
  return CheckProgram({.steps = {step}, .overwrite = whole.overwrite, .max_rank = whole.max_rank},
                      types);
}

absl::StatusOr<std::vector<Output>> Values::Run(const Step& step) {
  std::vector<NamedTensor> tensors;
  for (const Name& name : OperandsOf(step)) {
    ASSIGN_OR_RETURN(Tensor tensor, TensorOf(name));
    tensors.push_back({name, std::move(tensor)});
  }
  const Program program{
      .steps = {step}, .outputs = step.results, .max_rank = request_.program.max_rank};
  ASSIGN_OR_RETURN(Outcome outcome, RunProgram(program, std::move(tensors), {context()}));
  return std::move(outcome.outputs);
}

}  // namespace tensorops::shards
