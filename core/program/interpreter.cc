#include "core/program/interpreter.h"

#include <algorithm>
#include <utility>

#include "core/kernels/copy.h"
#include "core/tensor/status.h"

namespace tensorops {
namespace {

constexpr size_t kMostOperands = 256;

// A result that lies in an operand's buffer inherits what is known of that.
void NoteSource(Held& result, const Binding& operand, Use use) {
  if (!result.tensor || operand.tensor.buffer() != result.tensor.buffer()) return;
  result.owned = operand.owned;
  result.in_stored = operand.in_stored;
  if (use != Use::kUpdate) result.base = operand.base;
  result.strides_are_known &= operand.strides_are_known;
  result.offset_is_known &= operand.offset_is_known && operand.strides_are_known;
}

}  // namespace

Signature SignatureOf(const Step& step) {
  return std::visit([](const auto& operation) { return operation.signature(); }, step.operation);
}

Interpreter::Interpreter(const Program& program, const RunOptions& options, Plan* plan)
    : program_(program), options_(options), context_(options.context), plan_(plan) {}

absl::StatusOr<Outcome> Interpreter::Run(absl::Span<NamedTensor> values) {
  Outcome outcome;
  if (absl::Status status = Execute(values, outcome); !status.ok()) {
    if (!context_.dry_run) RollBack(patches_);
    return status;
  }
  if (options_.keep_patches) outcome.patches = std::move(patches_);
  return outcome;
}

absl::Status Interpreter::Execute(absl::Span<NamedTensor> values, Outcome& outcome) {
  Link(values.size());
  for (NamedTensor& value : values) RETURN_IF_ERROR(BindValue(value));
  for (const Linked& step : steps_) {
    if (absl::Status status = RunStep(step); !status.ok()) {
      return WithContext(absl::StrCat("step ", step.index, " (", step.signature.operation, ")"),
                         status);
    }
  }
  for (const Binding* output : outputs_) RETURN_IF_ERROR(CollectOutput(*output, outcome));
  for (const Binding* stored : scope_.stored()) {
    if (stored->written)
      outcome.writes.push_back({Name(stored->name), stored->tensor, stored->in_stored});
  }
  return absl::OkStatus();
}

void Interpreter::Link(size_t value_count) {
  size_t names = value_count + program_.outputs.size();
  steps_.reserve(program_.steps.size());
  for (const Step& step : program_.steps) {
    const Signature& signature =
        steps_.emplace_back(Linked{steps_.size(), SignatureOf(step)}).signature;
    names += signature.operands.size() + std::max(signature.results, step.results.size());
  }
  scope_.Reserve(names);
  for (Linked& step : steps_) {
    for (const Operand& operand : step.signature.operands) {
      Binding* const binding =
          operand.use == Use::kOptional && operand.name.empty() ? nullptr : &scope_[operand.name];
      if (binding != nullptr)
        binding->needed_until = std::max(binding->needed_until, step.index + 1);
      step.operands.push_back(binding);
    }
    for (const Name& name : program_.steps[step.index].results)
      step.results.push_back(&scope_[name]);
  }
  for (const Name& name : program_.outputs) outputs_.push_back(&scope_[name]);
  if (!steps_.empty()) {
    Linked& last = steps_.back();
    const size_t unnamed = last.results.empty() ? last.signature.results : 0;
    for (size_t i = 0; i < unnamed; ++i)
      unnamed_results_.push_back(unnamed == 1 ? "result" : absl::StrCat("result", i));
    for (const Name& name : unnamed_results_) last.results.push_back(&scope_[name]);
    for (Binding* result : last.results) {
      if (program_.outputs.empty() && !IsStored(result->name)) outputs_.push_back(result);
    }
  }
  for (Binding* output : outputs_) output->needed_until = Binding::kAlwaysNeeded;
}

absl::Status Interpreter::BindValue(NamedTensor& value) {
  if (value.name.empty()) return InvalidArgument("an input has no name");
  RETURN_IF_ERROR(CheckRank(value.name, value.tensor.rank()));
  Binding& binding = scope_[value.name];
  if (binding.defined) return InvalidArgument("two inputs have the name ", Quoted(value.name));
  const BufferPtr& buffer = value.tensor.buffer();
  binding.defined = true;
  binding.in_stored = IsStored(value.name);
  binding.owned = !binding.in_stored && !buffer->borrowed() && buffer.use_count() == 1;
  binding.base = binding.name;
  binding.tensor = std::move(value.tensor);
  if (binding.needed_until == 0) binding.tensor = {};
  return absl::OkStatus();
}

absl::Status Interpreter::RunStep(const Linked& step) {
  RETURN_IF_ERROR(context_.CheckInterrupt());
  RETURN_IF_ERROR(CheckNames(step));
  absl::InlinedVector<Held, 1> results(step.results.size());
  // A step that reads a value of unknown shape is checked only when it runs.
  if (std::all_of(step.operands.begin(), step.operands.end(),
                  [](const Binding* operand) { return operand == nullptr || operand->tensor; })) {
    RETURN_IF_ERROR(Apply(step, absl::MakeSpan(results)));
  }
  for (Binding* operand : step.operands) {
    if (operand != nullptr && operand->needed_until == step.index + 1) operand->tensor = {};
  }
  for (size_t r = 0; r < results.size(); ++r) {
    Binding& binding = *step.results[r];
    const bool in_place =
        r < step.operands.size() && step.signature.operands[r].use == Use::kUpdate &&
        step.operands[r] == &binding && binding.tensor.buffer() == results[r].tensor.buffer();
    RETURN_IF_ERROR(Define(binding, std::move(results[r]), in_place));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::CheckNames(const Linked& step) const {
  const Signature& signature = step.signature;
  if (signature.operands.size() > kMostOperands) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has ", signature.operands.size(), " operands, but the limit is ", kMostOperands));
  }
  // With no results, the operation's own check says what is missing.
  if (step.results.size() != signature.results && signature.results > 0) {
    return InvalidArgument("results has ", step.results.size(), " names, but the operation gives ",
                           signature.results);
  }
  for (size_t r = 0; r < signature.results && !program_.steps[step.index].results.empty(); ++r) {
    const Binding& result = *step.results[r];
    if (result.name.empty() || result.name == "@")
      return InvalidArgument("results has an empty name");
    if (std::count(step.results.begin(), step.results.end(), &result) > 1 ||
        (result.defined && !IsStored(result.name))) {
      return InvalidArgument("results has ", Quoted(result.name),
                             ", but that name is already defined");
    }
  }
  for (size_t i = 0; i < step.operands.size(); ++i) {
    if (step.operands[i] != nullptr)
      RETURN_IF_ERROR(step.operands[i]->CheckDefined(signature.operands[i].field));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Apply(const Linked& step, absl::Span<Held> results) {
  Frame frame(context_);
  // The operands that are updated come first.
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const Operand& operand = step.signature.operands[i];
    if (operand.use == Use::kUpdate) {
      ASSIGN_OR_RETURN(frame.destinations_.emplace_back(), DestinationOf(step, i));
      frame.operands_.emplace_back(&operand.name, frame.destinations_.back().tensor);
    } else if (step.operands[i] != nullptr) {
      Tensor& tensor = frame.operands_.emplace_back(&operand.name, step.operands[i]->tensor).second;
      for (const Destination& destination : frame.destinations_) {
        if (!Overlap(tensor, destination.tensor)) continue;
        ASSIGN_OR_RETURN(tensor, Clone(tensor, context_));
      }
    }
  }
  RETURN_IF_ERROR(std::visit([&](const auto& operation) { return operation.Apply(frame); },
                             program_.steps[step.index].operation));
  for (Destination& destination : frame.destinations_)
    frame.results_.push_back({std::move(destination.tensor)});
  if (plan_ != nullptr) plan_->memory_is_known &= frame.memory_is_known_;
  for (size_t r = 0; r < results.size(); ++r) {
    static_cast<Value&>(results[r]) = std::move(frame.results_[r]);
    results[r].base = step.results[r]->name;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      if (step.operands[i] != nullptr)
        NoteSource(results[r], *step.operands[i], step.signature.operands[i].use);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Destination> Interpreter::DestinationOf(const Linked& step, size_t i) {
  const Binding& operand = *step.operands[i];
  const bool contiguous = operand.tensor.layout().IsContiguous();
  const bool in_place = contiguous && step.results[i] == &operand && IsStored(operand.name);
  // A value that nothing else needs is also updated where it lies.
  const bool reused = contiguous && operand.owned && operand.needed_until == step.index + 1 &&
                      operand.tensor.buffer().use_count() == 1 &&
                      std::count(step.operands.begin(), step.operands.end(), &operand) == 1;
  if (in_place) RETURN_IF_ERROR(scope_.Detach(operand, step.index, context_));
  ASSIGN_OR_RETURN(const Tensor target,
                   in_place || reused ? operand.tensor : Clone(operand.tensor, context_));
  // A contiguous tensor may still have odd strides along its dimensions of size 1.
  Layout layout = Layout::RowMajor(target.shape());
  layout.offset = target.layout().offset;
  Destination destination{target.View(std::move(layout)), in_place && operand.in_stored};

  const bool may_fail_later =
      step.index + 1 < steps_.size() || !outputs_.empty() || step.results.size() > 1;
  const bool saves = options_.keep_patches || may_fail_later;
  if (!destination.shared || (!saves && !options_.before_write)) return destination;
  destination.before_write = [this, saves, &operand](const Footprint& footprint) {
    if (saves) {
      const BufferPtr& buffer = operand.tensor.buffer();
      ASSIGN_OR_RETURN(BufferPtr old_bytes, ReadFootprint(footprint, *buffer, context_));
      patches_.push_back({Name(operand.name), buffer, footprint, std::move(old_bytes)});
    }
    if (options_.before_write && !context_.dry_run)
      options_.before_write(Name(operand.name), footprint);
    return absl::OkStatus();
  };
  return destination;
}

absl::Status Interpreter::Define(Binding& binding, Held value, bool in_place) {
  RETURN_IF_ERROR(CheckRank(
      binding.name, value.partial_type ? value.partial_type->shape.size() : value.tensor.rank()));
  if (IsStored(binding.name) && value.tensor && !in_place) {
    if (binding.tensor && !program_.overwrite && binding.tensor.type() != value.tensor.type()) {
      return absl::AlreadyExistsError(absl::StrCat(
          Quoted(binding.name), " is ", ToString(binding.tensor.type()), ", but the result is ",
          ToString(value.tensor.type()), "; set overwrite to replace it"));
    }
    RETURN_IF_ERROR(scope_.PrepareToStore(value, binding, context_));
  }
  static_cast<Held&>(binding) = std::move(value);
  binding.defined = true;
  binding.written = IsStored(binding.name);
  if (plan_ != nullptr) {
    plan_->results.push_back(binding.Describe());
    plan_->memory_is_known &= static_cast<bool>(binding.tensor);
  }
  if (binding.needed_until == 0) binding.tensor = {};
  return absl::OkStatus();
}

absl::Status Interpreter::CollectOutput(const Binding& binding, Outcome& outcome) {
  RETURN_IF_ERROR(binding.CheckDefined("outputs"));
  if (plan_ != nullptr) plan_->outputs.push_back(binding.Describe());
  if (!binding.tensor) return absl::OkStatus();
  const Binding* const stored = scope_.StoredIn(binding.tensor.buffer());
  // The memory of a stored tensor that was replaced is not this run's to hand out.
  if (!binding.tensor.layout().IsContiguous() || (binding.in_stored && stored == nullptr)) {
    ASSIGN_OR_RETURN(Tensor copy, Clone(binding.tensor, context_));
    outcome.outputs.push_back({Name(binding.name), std::move(copy)});
  } else {
    outcome.outputs.push_back(
        {Name(binding.name), binding.tensor, stored ? Name(stored->name) : Name()});
  }
  return absl::OkStatus();
}

absl::Status Interpreter::CheckRank(absl::string_view name, size_t rank) const {
  if (std::cmp_less_equal(rank, program_.max_rank)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(Quoted(name), " has rank ", rank, ", but the limit is ", program_.max_rank));
}

}  // namespace tensorops
