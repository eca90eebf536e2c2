#include "core/program/program.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/program/dry_allocator.h"
#include "core/program/interpreter.h"

namespace tensorops {
namespace {

void SortUnique(Names& names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

}  // namespace

Signature SignatureOf(const Step& step) {
  return std::visit([](const auto& operation) { return operation.signature(); }, step.operation);
}

StoredNames StoredNamesOf(const Program& program) {
  StoredNames names;
  const auto note = [](Names& list, const Name& name) {
    if (IsStored(name)) list.push_back(name);
  };
  for (const Step& step : program.steps) {
    const Signature signature = SignatureOf(step);
    for (const Operand& operand : signature.operands) note(names.read_only, operand.name);
    for (const Name& name : step.results) note(names.written, name);
  }
  for (const Name& name : program.outputs) note(names.read_only, name);
  for (const AttributeChange& change : program.attributes) names.written.push_back(change.name);
  SortUnique(names.written);
  SortUnique(names.read_only);
  std::erase_if(names.read_only, [&](const Name& name) {
    return std::binary_search(names.written.begin(), names.written.end(), name);
  });
  return names;
}

bool UpdatesInPlace(const Step& step, const Signature& signature, size_t r) {
  if (r >= step.results.size() || !IsStored(step.results[r])) return false;
  const auto is_result = [&](const Operand& operand) { return operand.name == step.results[r]; };
  if (signature.elementwise) return std::ranges::any_of(signature.operands, is_result);
  return r < signature.operands.size() && signature.operands[r].use == Use::kUpdate &&
         is_result(signature.operands[r]);
}

Names UpdatedNamesOf(const Program& program) {
  Names updated;
  absl::flat_hash_set<absl::string_view> replaced;
  for (const Step& step : program.steps) {
    const Signature signature = SignatureOf(step);
    for (size_t r = 0; r < step.results.size(); ++r) {
      const Name& name = step.results[r];
      if (!UpdatesInPlace(step, signature, r)) {
        if (IsStored(name)) replaced.insert(name);
      } else if (!replaced.contains(name)) {
        updated.push_back(name);
      }
    }
  }
  for (const AttributeChange& change : program.attributes) {
    if (!replaced.contains(change.name)) updated.push_back(change.name);
  }
  SortUnique(updated);
  return updated;
}

bool OnlyLooksUp(const Program& program) {
  return std::ranges::all_of(program.steps, [](const Step& step) {
    return std::ranges::contains(SignatureOf(step).operands, Use::kReadPart, &Operand::use);
  });
}

absl::StatusOr<Plan> CheckProgram(const Program& program, absl::Span<const NamedType> values,
                                  const RunOptions& options) {
  DryAllocator given;
  DryAllocator counted;
  absl::InlinedVector<NamedTensor, 4> tensors;
  for (const NamedType& value : values) {
    absl::StatusOr<Tensor> tensor = Tensor::Allocate(value.type, given);
    if (!tensor.ok())
      return WithContext(absl::StrCat("input ", Quoted(value.name)), tensor.status());
    tensors.push_back({value.name, *std::move(tensor)});
  }
  RunOptions dry = options;
  dry.context = {&counted, options.context.threads, nullptr, options.context.tuning,
                 /*dry_run=*/true};
  Plan plan;
  RETURN_IF_ERROR(Interpreter(program, dry, &plan).Run(absl::MakeSpan(tensors)).status());
  plan.memory = counted.peak();
  return plan;
}

void RollBack(absl::Span<const UndoRecord> undo_log) {
  for (auto record = undo_log.rbegin(); record != undo_log.rend(); ++record) {
    if (record->old_bytes == nullptr) continue;
    WriteFootprint(record->footprint, record->old_bytes->data(), *record->target);
  }
}

absl::StatusOr<Outcome> RunProgram(const Program& program, std::vector<NamedTensor>&& values,
                                   const RunOptions& options) {
  return Interpreter(program, options, nullptr).Run(absl::MakeSpan(values));
}

absl::StatusOr<Outcome> RunProgram(const Program& program, const std::vector<NamedTensor>& values,
                                   const RunOptions& options) {
  return Interpreter(program, options, nullptr).Run(absl::MakeConstSpan(values));
}

}  // namespace tensorops
