#include "core/program/interpreter.h"

#include <algorithm>
#include <forward_list>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops {
namespace {

constexpr size_t kMostOperands = 256;

}  // namespace

Interpreter::Interpreter(const Program& program, const RunOptions& options, Plan* plan)
    : program_(program), options_(options), context_(options.context), plan_(plan) {}

absl::StatusOr<Outcome> Interpreter::RunSteps() {
  absl::StatusOr<Outcome> outcome(absl::in_place);
  if (absl::Status status = Execute(*outcome); !status.ok()) {
    if (!context_.dry_run) RollBack(undo_log_);
    outcome = std::move(status);
  } else if (options_.keep_undo_log) {
    outcome->undo_log = std::move(undo_log_);
  }
  return outcome;
}

absl::Status Interpreter::Execute(Outcome& outcome) {
  for (const Linked& step : steps_) {
    if (absl::Status status = RunStep(step); !status.ok()) [[unlikely]] {
      return WithStepPrefix(step.index, step.signature.operation, status);
    }
  }
  outcome.first_rows = std::move(first_rows_);
  outcome.outputs.reserve(outputs_.size());
  for (Binding*& output : outputs_) {
    RETURN_IF_ERROR(CollectOutput(*output, /*last=*/&output == &outputs_.back(), outcome));
  }
  for (Binding* stored : scope_.stored()) {
    if (!stored->written) continue;
    outcome.writes.push_back(
        {Name(stored->name), std::move(stored->tensor), stored->in_stored, stored->is_zero});
  }
  return absl::OkStatus();
}

void Interpreter::Link(size_t value_count) {
  size_t names = value_count + program_.outputs.size();
  steps_.reserve(program_.steps.size());
  for (const Step& step : program_.steps) {
    const Signature& signature = steps_.emplace_back(steps_.size(), step).signature;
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
    if (unnamed == 1) last.results.push_back(&scope_["result"]);
    for (size_t i = 0; unnamed > 1 && i < unnamed; ++i)
      unnamed_results_.push_back(absl::StrCat("result", i));
    for (const Name& name : unnamed_results_) last.results.push_back(&scope_[name]);
    for (Binding* result : last.results) {
      if (program_.outputs.empty() && !IsStored(result->name)) outputs_.push_back(result);
    }
  }
  for (Binding* output : outputs_) output->needed_until = Binding::kAlwaysNeeded;
}

absl::Status Interpreter::Admit(Binding& input) const {
  if (input.name.empty()) return InvalidArgument("an input has no name");
  RETURN_IF_ERROR(CheckRank(input.name, input.tensor.rank()));
  if (input.defined) return InvalidArgument("two inputs have the name ", Quoted(input.name));
  const BufferPtr& buffer = input.tensor.buffer();
  input.defined = true;
  input.in_stored = IsStored(input.name);
  input.owned = !input.in_stored && !buffer->borrowed() && buffer.use_count() == 1;
  input.base = input.name;
  if (input.needed_until == 0) input.tensor.Release();
  return absl::OkStatus();
}

absl::Status Interpreter::RunStep(const Linked& step) {
  RETURN_IF_ERROR(context_.CheckInterrupt());
  RETURN_IF_ERROR(CheckNames(step));
  Frame frame(context_, step.signature.operands);
  frame.grow_ = &options_.grow;
  // A step that reads a value of unknown shape is checked only when it runs.
  if (std::all_of(step.operands.begin(), step.operands.end(),
                  [](const Binding* operand) { return operand == nullptr || operand->tensor; })) {
    RETURN_IF_ERROR(Apply(step, frame));
  } else {
    frame.results_.resize(step.results.size());
  }
  if (frame.first_row_) first_rows_.push_back(*frame.first_row_);
  absl::InlinedVector<Provenance, 2> provenances;
  for (Value& result : frame.results_)
    provenances.push_back(Trace(step, provenances.size(), result));
  for (Binding* operand : step.operands) {
    if (operand != nullptr && operand->needed_until == step.index + 1) operand->tensor.Release();
  }
  for (size_t r = 0; r < step.results.size(); ++r) {
    Binding& binding = *step.results[r];
    Value& result = frame.results_[r];
    const bool updates = r < frame.destinations_.size() && step.operands[r] == &binding;
    const bool in_place = (frame.Overwritable(r) != nullptr || updates) &&
                          binding.tensor.buffer() == result.tensor.buffer();
    // An update that has moved its tensor may have given it another length.
    if (updates && !in_place) binding.tensor.Release();
    RETURN_IF_ERROR(Define(binding, result, provenances[r], in_place));
  }
  return absl::OkStatus();
}

// A result that lies in an operand's buffer inherits what is known of that.
Provenance Interpreter::Trace(const Linked& step, size_t r, Value& result) {
  Provenance provenance{.base = step.results[r]->name};
  for (size_t i = 0; result.tensor && i < step.operands.size(); ++i) {
    const Binding* const operand = step.operands[i];
    if (operand == nullptr || operand->tensor.buffer() != result.tensor.buffer()) continue;
    provenance.owned = operand->owned;
    provenance.in_stored = operand->in_stored;
    if (step.signature.operands[i].use != Use::kUpdate) provenance.base = operand->base;
    result.strides_are_known &= operand->strides_are_known;
    result.offset_is_known &= operand->offset_is_known && operand->strides_are_known;
  }
  return provenance;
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
    const Operand& operand = signature.operands[i];
    if (step.operands[i] != nullptr) RETURN_IF_ERROR(step.operands[i]->CheckDefined(operand.field));
    if (operand.use == Use::kUpdate && IsStored(operand.name) &&
        program_.steps[step.index].results.empty()) {
      return InvalidArgument(
          "it updates ", Quoted(operand.name),
          ", but results is empty. To change the stored tensor, give results: [",
          Quoted(operand.name),
          "]; to get a changed copy back, give another name, such as results: [\"copy\"]");
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Apply(const Linked& step, Frame& frame) {
  static const Tensor* const left_out = new Tensor();
  if (options_.before_read) [[unlikely]]
    RETURN_IF_ERROR(WatchReads(step, frame));
  if (step.signature.elementwise) RETURN_IF_ERROR(OfferStoredOperands(step, frame));
  // The operands that are updated come first.
  size_t i = 0;
  for (; i < step.operands.size() && step.signature.operands[i].use == Use::kUpdate; ++i) {
    RETURN_IF_ERROR(AddDestination(step, i, frame));
  }
  for (const Destination& target : frame.destinations_) frame.operands_.push_back(&target.tensor);
  std::forward_list<Tensor> copies;
  for (; i < step.operands.size(); ++i) {
    const Tensor* tensor = step.operands[i] == nullptr ? left_out : &step.operands[i]->tensor;
    for (const Destination& destination : frame.destinations_) {
      if (!Overlap(*tensor, destination.tensor)) continue;
      ASSIGN_OR_RETURN(Tensor copy, Clone(*tensor, context_));
      tensor = &copies.emplace_front(std::move(copy));
    }
    frame.operands_.push_back(tensor);
  }
  RETURN_IF_ERROR(std::visit([&](const auto& operation) { return operation.Apply(frame); },
                             program_.steps[step.index].operation));
  for (Destination& destination : frame.destinations_)
    frame.results_.emplace_back(std::move(destination.tensor));
  if (plan_ == nullptr) return absl::OkStatus();
  plan_->memory_is_known &= frame.memory_is_known_;
  // Strides decide whether an engine copies its operand.
  for (const Binding* operand : step.operands)
    plan_->memory_is_known &= operand == nullptr || operand->strides_are_known;
  return absl::OkStatus();
}

absl::Status Interpreter::WatchReads(const Linked& step, Frame& frame) const {
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const Binding* const operand = step.operands[i];
    if (operand == nullptr || !operand->in_stored) continue;
    if (step.signature.operands[i].use == Use::kReadPart) {
      frame.before_read_ = &options_.before_read;
    } else {
      RETURN_IF_ERROR(NotifyBeforeReadingAll(operand->tensor));
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::NotifyBeforeReadingAll(const Tensor& tensor) const {
  return NotifyBeforeRead(options_.before_read, tensor, Addressing::OfWindow(tensor.shape()),
                          context_);
}

absl::Status Interpreter::OfferStoredOperands(const Linked& step, Frame& frame) {
  frame.overwritable_.resize(step.results.size());
  for (size_t r = 0; r < step.results.size(); ++r) {
    const Binding& operand = *step.results[r];
    if (!UpdatesInPlace(program_.steps[step.index], step.signature, r) ||
        !operand.tensor.layout().IsContiguous()) {
      continue;
    }
    RETURN_IF_ERROR(scope_.CopyAliases(operand, step.index, context_));
    WatchWrites(step, operand, frame.overwritable_[r].emplace(operand.tensor, operand.in_stored));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::AddDestination(const Linked& step, size_t i, Frame& frame) {
  const Binding& operand = *step.operands[i];
  const bool contiguous = operand.tensor.layout().IsContiguous();
  const bool in_place = contiguous && step.results[i] == &operand && IsStored(operand.name);
  // A value that nothing else needs is also updated where it lies.
  const bool reused = contiguous && operand.owned && operand.needed_until == step.index + 1 &&
                      operand.tensor.buffer().use_count() == 1 &&
                      std::count(step.operands.begin(), step.operands.end(), &operand) == 1;
  if (in_place) RETURN_IF_ERROR(scope_.CopyAliases(operand, step.index, context_));
  Destination& destination =
      frame.destinations_.emplace_back(operand.tensor, in_place && operand.in_stored);
  if (!in_place && !reused) {
    ASSIGN_OR_RETURN(destination.tensor, Clone(operand.tensor, context_));
  }
  // A contiguous tensor may still have odd strides along its dimensions of size 1.
  destination.tensor.mutable_layout().SetRowMajorStrides();

  WatchWrites(step, operand, destination);
  return absl::OkStatus();
}

void Interpreter::WatchWrites(const Linked& step, const Binding& operand,
                              Destination& destination) {
  const bool may_fail_later =
      step.index + 1 < steps_.size() || !outputs_.empty() || step.results.size() > 1;
  const bool saves = options_.keep_undo_log || may_fail_later;
  if (!destination.shared || (!saves && !options_.before_write)) return;
  if (options_.keep_undo_log && options_.grow) {
    destination.before_first_write = [this, &operand](const Footprint& footprint) {
      undo_log_.push_back({Name(operand.name), operand.tensor.buffer(), footprint});
      return absl::OkStatus();
    };
  }
  destination.before_write = [this, saves, &operand](const Footprint& footprint) {
    if (saves) {
      const BufferPtr& buffer = operand.tensor.buffer();
      ASSIGN_OR_RETURN(BufferPtr old_bytes, ReadFootprint(footprint, *buffer, context_));
      undo_log_.push_back({Name(operand.name), buffer, footprint, std::move(old_bytes)});
    }
    if (options_.before_write && !context_.dry_run)
      options_.before_write(Name(operand.name), footprint);
    return absl::OkStatus();
  };
}

absl::Status Interpreter::Define(Binding& binding, Value& value, const Provenance& provenance,
                                 bool in_place) {
  RETURN_IF_ERROR(CheckRank(
      binding.name, value.partial_type ? value.partial_type->shape.size() : value.tensor.rank()));
  if (IsStored(binding.name) && value.tensor && !in_place) {
    if (binding.tensor && !program_.overwrite && binding.tensor.type() != value.tensor.type()) {
      return absl::AlreadyExistsError(absl::StrCat(
          Quoted(binding.name), " is ", ToString(binding.tensor.type()), ", but the result is ",
          ToString(value.tensor.type()), "; set overwrite to replace it"));
    }
    ASSIGN_OR_RETURN(Tensor own, scope_.ToStore(value.tensor, provenance.owned, context_));
    value.tensor.Release();
    binding.Own(std::move(own));
    binding.is_zero = value.is_zero;
  } else {
    static_cast<Value&>(binding) = std::move(value);
    static_cast<Provenance&>(binding) = provenance;
  }
  binding.defined = true;
  binding.written = IsStored(binding.name);
  if (plan_ != nullptr) {
    plan_->results.push_back(binding.Describe());
    plan_->memory_is_known &= static_cast<bool>(binding.tensor);
  }
  if (binding.needed_until == 0) binding.tensor.Release();
  return absl::OkStatus();
}

absl::Status Interpreter::CollectOutput(Binding& binding, bool last, Outcome& outcome) {
  RETURN_IF_ERROR(binding.CheckDefined("outputs"));
  if (plan_ != nullptr) plan_->outputs.push_back(binding.Describe());
  if (!binding.tensor) return absl::OkStatus();
  if (options_.before_read && binding.in_stored)
    RETURN_IF_ERROR(NotifyBeforeReadingAll(binding.tensor));
  const Binding* const stored = scope_.StoredIn(binding.tensor.buffer());
  Output& output = outcome.outputs.emplace_back(Output{Name(binding.name)});
  // The memory of a stored tensor that was replaced is not this run's to hand out.
  if (!binding.tensor.layout().IsContiguous() || (binding.in_stored && stored == nullptr)) {
    ASSIGN_OR_RETURN(output.tensor, Clone(binding.tensor, context_));
  } else if (stored == nullptr && last) {
    output.tensor = std::move(binding.tensor);
  } else {
    output.tensor = binding.tensor;
    if (stored != nullptr) output.stored_in = Name(stored->name);
  }
  return absl::OkStatus();
}

absl::Status Interpreter::CheckRank(absl::string_view name, size_t rank) const {
  if (std::cmp_less_equal(rank, program_.max_rank)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(Quoted(name), " has rank ", rank, ", but the limit is ", program_.max_rank));
}

}  // namespace tensorops
