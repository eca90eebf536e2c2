#include "core/program/interpreter.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/kernels/copy.h"
#include "core/tensor/status.h"

namespace tensorops {
namespace {

constexpr size_t kMostOperands = 256;
constexpr size_t kAlwaysNeeded = SIZE_MAX;

// Borrowed buffers can be different objects over the same memory.
bool Overlap(const Tensor& a, const Tensor& b) {
  if (!a || !b) return false;
  const Buffer& x = *a.buffer();
  const Buffer& y = *b.buffer();
  const std::less<> before;
  return &x == &y || ((x.borrowed() || y.borrowed()) && before(x.data(), y.data() + y.size()) &&
                      before(y.data(), x.data() + x.size()));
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
  RETURN_IF_ERROR(Prepare(values));
  for (size_t i = 0; i < signatures_.size(); ++i) {
    if (absl::Status status = RunStep(i); !status.ok()) {
      return WithContext(absl::StrCat("step ", i, " (", signatures_[i].operation, ")"), status);
    }
  }
  for (const Name* name : outputs_) RETURN_IF_ERROR(CollectOutput(*name, outcome));
  for (const absl::string_view name : stored_) {
    const Binding& binding = bindings_[name];
    if (binding.written) outcome.writes.push_back({Name(name), binding.tensor, binding.in_stored});
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Prepare(absl::Span<NamedTensor> values) {
  bindings_.reserve(values.size() + program_.steps.size());
  for (NamedTensor& value : values) {
    if (value.name.empty()) return InvalidArgument("an input has no name");
    RETURN_IF_ERROR(CheckRank(value.name, value.tensor.rank()));
    Binding& binding = bindings_[value.name];
    if (binding.defined) return InvalidArgument("two inputs have the name ", Quoted(value.name));
    const BufferPtr& buffer = value.tensor.buffer();
    binding.defined = true;
    binding.in_stored = IsStored(value.name);
    binding.owned = !binding.in_stored && !buffer->borrowed() && buffer.use_count() == 1;
    binding.base = value.name;
    binding.tensor = std::move(value.tensor);
    if (binding.in_stored) stored_.push_back(value.name);
  }
  for (const Step& step : program_.steps) {
    signatures_.push_back(SignatureOf(step));
    for (const Operand& operand : signatures_.back().operands) {
      if (!operand.name.empty()) bindings_[operand.name].needed_until = signatures_.size();
    }
    for (const Name& name : step.results) bindings_.try_emplace(name);
  }
  if (!signatures_.empty() && program_.steps.back().results.empty()) {
    const size_t count = signatures_.back().results;
    for (size_t i = 0; i < count; ++i) {
      last_results_.push_back(count == 1 ? "result" : absl::StrCat("result", i));
    }
  }
  for (const Name& name : program_.outputs) outputs_.push_back(&name);
  if (outputs_.empty() && !signatures_.empty()) {
    for (const Name& name : ResultNames(signatures_.size() - 1)) {
      if (!IsStored(name)) outputs_.push_back(&name);
    }
  }
  for (const Name& name : last_results_) bindings_.try_emplace(name);
  for (const Name* name : outputs_) bindings_[*name].needed_until = kAlwaysNeeded;
  for (auto& [name, binding] : bindings_) {
    if (IsStored(name)) binding.needed_until = kAlwaysNeeded;
    if (binding.needed_until == 0) binding.tensor = {};
  }
  return absl::OkStatus();
}

absl::Status Interpreter::RunStep(size_t index) {
  const Signature& signature = signatures_[index];
  RETURN_IF_ERROR(context_.CheckInterrupt());
  RETURN_IF_ERROR(CheckResultNames(index));
  // A step that reads a value of unknown shape is checked only when it runs.
  bool deferred = false;
  for (const Operand& operand : signature.operands) {
    if (operand.use == Use::kOptional && operand.name.empty()) continue;
    ASSIGN_OR_RETURN(const Binding* binding, Find(operand.field, operand.name));
    deferred |= !binding->tensor;
  }

  absl::InlinedVector<Binding, 1> results(signature.results);
  if (!deferred) {
    Frame frame(context_);
    RETURN_IF_ERROR(BindOperands(index, frame));
    RETURN_IF_ERROR(std::visit([&](const auto& operation) { return operation.Apply(frame); },
                               program_.steps[index].operation));
    for (const Destination& destination : frame.destinations_)
      frame.results_.push_back({destination.tensor});
    if (plan_ != nullptr) plan_->memory_is_known &= frame.memory_is_known_;
    for (size_t r = 0; r < results.size(); ++r) {
      Binding& result = results[r];
      static_cast<Value&>(result) = std::move(frame.results_[r]);
      result.owned = true;
      result.base = ResultNames(index)[r];
      for (const Operand& operand : signature.operands) {
        const auto source = bindings_.find(operand.name);
        if (source == bindings_.end() || !result.tensor) continue;
        const Binding& viewed = source->second;
        if (viewed.tensor.buffer() != result.tensor.buffer()) continue;
        result.owned = viewed.owned;
        result.in_stored = viewed.in_stored;
        if (operand.use != Use::kUpdate) result.base = viewed.base;
        result.strides_are_known &= viewed.strides_are_known;
        result.offset_is_known &= viewed.offset_is_known && viewed.strides_are_known;
      }
    }
  }
  for (const Operand& operand : signature.operands) {
    const auto used = bindings_.find(operand.name);
    if (used != bindings_.end() && used->second.needed_until == index + 1) used->second.tensor = {};
  }
  for (size_t r = 0; r < results.size(); ++r) {
    const Name& name = ResultNames(index)[r];
    const bool in_place = r < signature.operands.size() &&
                          signature.operands[r].use == Use::kUpdate &&
                          signature.operands[r].name == name && IsStored(name) &&
                          bindings_[name].tensor.buffer() == results[r].tensor.buffer();
    if (IsStored(name) && !in_place) RETURN_IF_ERROR(Store(name, results[r]));
    RETURN_IF_ERROR(Define(name, std::move(results[r])));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::CheckResultNames(size_t index) {
  const Signature& signature = signatures_[index];
  if (signature.operands.size() > kMostOperands) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has ", signature.operands.size(), " operands, but the limit is ", kMostOperands));
  }
  const Names& names = ResultNames(index);
  // With no results, the operation's own check says what is missing.
  if (names.size() != signature.results && signature.results > 0) {
    return InvalidArgument("results has ", names.size(), " names, but the operation gives ",
                           signature.results);
  }
  for (auto name = names.begin(); &names != &last_results_ && name != names.end(); ++name) {
    if (name->empty() || *name == "@") return InvalidArgument("results has an empty name");
    if (std::find(names.begin(), name, *name) != name ||
        (!IsStored(*name) && bindings_[*name].defined)) {
      return InvalidArgument("results has ", Quoted(*name), ", but that name is already defined");
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::BindOperands(size_t index, Frame& frame) {
  const Signature& signature = signatures_[index];
  for (const Operand& operand : signature.operands) {
    if (operand.use == Use::kUpdate) RETURN_IF_ERROR(BindDestination(index, operand, frame));
  }
  for (const Operand& operand : signature.operands) {
    if (operand.use == Use::kUpdate || operand.name.empty()) continue;
    Tensor tensor = bindings_[operand.name].tensor;
    for (const Destination& destination : frame.destinations_) {
      if (!Overlap(tensor, destination.tensor)) continue;
      ASSIGN_OR_RETURN(tensor, Clone(tensor, context_));
    }
    frame.operands_.emplace_back(&operand.name, std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::BindDestination(size_t index, const Operand& operand, Frame& frame) {
  const Name& result = ResultNames(index)[frame.destinations_.size()];
  Binding& binding = bindings_[operand.name];
  Destination destination{binding.tensor};
  const bool contiguous = binding.tensor.layout().IsContiguous();
  if (contiguous && IsStored(result) && result == operand.name) {
    RETURN_IF_ERROR(Detach(binding.tensor, index));
    destination.shared = binding.in_stored;
  } else {
    // A value that nothing else needs is updated where it lies: it has one reference in its
    // binding, and one here.
    const auto reads =
        std::count_if(signatures_[index].operands.begin(), signatures_[index].operands.end(),
                      [&](const Operand& other) { return other.name == operand.name; });
    const bool reusable = contiguous && binding.owned && binding.needed_until == index + 1 &&
                          reads == 1 && binding.tensor.buffer().use_count() == 2;
    if (!reusable) {
      ASSIGN_OR_RETURN(destination.tensor, Clone(binding.tensor, context_));
    }
  }
  // A contiguous tensor may still have odd strides along its dimensions of size 1.
  Layout layout = Layout::RowMajor(destination.tensor.shape());
  layout.offset = destination.tensor.layout().offset;
  destination.tensor = destination.tensor.View(std::move(layout));

  const bool may_fail_later =
      index + 1 < signatures_.size() || !outputs_.empty() || signatures_[index].results > 1;
  const bool saves = options_.keep_patches || may_fail_later;
  if (destination.shared && (saves || options_.before_write)) {
    destination.before_write = [this, saves, &result,
                                buffer = destination.tensor.buffer()](const Footprint& footprint) {
      if (saves) {
        ASSIGN_OR_RETURN(BufferPtr old_bytes, ReadFootprint(footprint, *buffer, context_));
        patches_.push_back({result, buffer, footprint, std::move(old_bytes)});
      }
      if (options_.before_write && !context_.dry_run) options_.before_write(result, footprint);
      return absl::OkStatus();
    };
  }
  frame.operands_.emplace_back(&operand.name, destination.tensor);
  frame.destinations_.push_back(std::move(destination));
  return absl::OkStatus();
}

absl::Status Interpreter::Detach(const Tensor& target, size_t index) {
  for (auto& [name, binding] : bindings_) {
    if (&binding.tensor == &target || binding.needed_until <= index ||
        !Overlap(binding.tensor, target))
      continue;
    ASSIGN_OR_RETURN(binding.tensor, Clone(binding.tensor, context_));
    binding.owned = binding.offset_is_known = binding.strides_are_known = true;
    binding.in_stored = false;
    binding.base = name;
  }
  return absl::OkStatus();
}

absl::Status Interpreter::Store(const Name& name, Binding& binding) {
  const Binding& previous = bindings_[name];
  if (!previous.defined) stored_.push_back(name);
  if (!binding.tensor) return absl::OkStatus();
  if (previous.tensor && !program_.overwrite && previous.tensor.type() != binding.tensor.type()) {
    return absl::AlreadyExistsError(
        absl::StrCat(Quoted(name), " is ", ToString(previous.tensor.type()), ", but the result is ",
                     ToString(binding.tensor.type()), "; set overwrite to replace it"));
  }
  const Tensor& tensor = binding.tensor;
  const bool fills_buffer =
      tensor.layout().IsContiguous() && tensor.byte_size() == tensor.buffer()->size();
  if (binding.owned && fills_buffer && StoredNameOf(tensor.buffer()).empty()) {
    binding.tensor = tensor.View(Layout::RowMajor(tensor.shape()));
  } else {
    ASSIGN_OR_RETURN(binding.tensor, Clone(tensor, context_));
  }
  binding.owned = binding.offset_is_known = binding.strides_are_known = true;
  binding.in_stored = false;
  binding.base = name;
  return absl::OkStatus();
}

absl::Status Interpreter::Define(const Name& name, Binding binding) {
  RETURN_IF_ERROR(CheckRank(
      name, binding.partial_type ? binding.partial_type->shape.size() : binding.tensor.rank()));
  if (plan_ != nullptr) {
    plan_->results.push_back(Describe(name, binding));
    plan_->memory_is_known &= static_cast<bool>(binding.tensor);
  }
  Binding& place = bindings_[name];
  binding.defined = true;
  binding.written = IsStored(name);
  binding.needed_until = place.needed_until;
  if (binding.needed_until == 0) binding.tensor = {};
  place = std::move(binding);
  return absl::OkStatus();
}

absl::Status Interpreter::CollectOutput(const Name& name, Outcome& outcome) {
  ASSIGN_OR_RETURN(Binding* const binding, Find("outputs", name));
  if (plan_ != nullptr) plan_->outputs.push_back(Describe(name, *binding));
  if (!binding->tensor) return absl::OkStatus();
  Output output{name, binding->tensor, Name(StoredNameOf(binding->tensor.buffer()))};
  // The memory of a stored tensor that was replaced is not this run's to hand out.
  if (!output.tensor.layout().IsContiguous() || (binding->in_stored && output.stored_in.empty())) {
    ASSIGN_OR_RETURN(output.tensor, Clone(binding->tensor, context_));
    output.stored_in.clear();
  }
  outcome.outputs.push_back(std::move(output));
  return absl::OkStatus();
}

absl::StatusOr<Interpreter::Binding*> Interpreter::Find(absl::string_view field, const Name& name) {
  if (name.empty()) return InvalidArgument(field, " is not given, but must name a tensor");
  Binding& binding = bindings_[name];
  if (binding.defined) return &binding;
  if (IsStored(name)) {
    return absl::NotFoundError(
        absl::StrCat(field, " names ", Quoted(name), ", but no such tensor is stored"));
  }
  return InvalidArgument(field, " names ", Quoted(name),
                         ", but that is neither an input nor an earlier result");
}

absl::Status Interpreter::CheckRank(const Name& name, size_t rank) const {
  if (std::cmp_less_equal(rank, program_.max_rank)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(Quoted(name), " has rank ", rank, ", but the limit is ", program_.max_rank));
}

const Names& Interpreter::ResultNames(size_t index) const {
  const Names& given = program_.steps[index].results;
  return given.empty() && index + 1 == program_.steps.size() ? last_results_ : given;
}

absl::string_view Interpreter::StoredNameOf(const BufferPtr& buffer) const {
  for (const absl::string_view name : stored_) {
    if (bindings_.at(name).tensor.buffer() == buffer) return name;
  }
  return {};
}

Inferred Interpreter::Describe(const Name& name, const Binding& binding) const {
  if (!binding.tensor) return {name, binding.partial_type};
  Inferred inferred{name, binding.tensor.type()};
  if (binding.base == name) return inferred;
  const Layout& layout = binding.tensor.layout();
  InferredView& view = inferred.view.emplace(InferredView{Name(binding.base)});
  if (binding.offset_is_known) view.offset = layout.offset;
  if (binding.strides_are_known) view.strides = layout.strides;
  view.row_major = view.offset == 0 && view.strides && layout.IsContiguous();
  return inferred;
}

}  // namespace tensorops
