// Runs a program's steps. A dry run of the same code checks and sizes it.
//
// Names are values, yet views share memory and updates run in place. So before a step writes a
// buffer, every other name that still needs the old contents gets a copy of its own.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/ops/frame.h"
#include "core/program/program.h"

namespace tensorops {

Signature SignatureOf(const Step& step);

class Interpreter {
 public:
  // `plan` is set in a dry run, and collects what is learnt.
  Interpreter(const Program& program, const RunOptions& options, Plan* plan);

  // On failure, it undoes its writes.
  absl::StatusOr<Outcome> Run(absl::Span<NamedTensor> values);

 private:
  struct Binding : Value {
    bool defined = false;
    bool owned = false;      // Its buffer is this run's, to store or to reuse.
    bool in_stored = false;  // Its buffer is that of a stored tensor that was passed in.
    bool written = false;
    size_t needed_until = 0;  // One past the last step that reads it.
    absl::string_view base;   // The first name that its buffer had.
  };

  absl::Status Execute(absl::Span<NamedTensor> values, Outcome& outcome);
  absl::Status Prepare(absl::Span<NamedTensor> values);
  absl::Status RunStep(size_t index);
  absl::Status CheckResultNames(size_t index);
  absl::Status BindOperands(size_t index, Frame& frame);
  absl::Status BindDestination(size_t index, const Operand& operand, Frame& frame);
  absl::Status Detach(const Tensor& target, size_t index);
  absl::Status Define(const Name& name, Binding binding);
  absl::Status Store(const Name& name, Binding& binding);
  absl::Status CollectOutput(const Name& name, Outcome& outcome);

  absl::StatusOr<Binding*> Find(absl::string_view field, const Name& name);
  absl::Status CheckRank(const Name& name, size_t rank) const;
  const Names& ResultNames(size_t index) const;
  // Of a stored tensor whose buffer this is, if there is one.
  absl::string_view StoredNameOf(const BufferPtr& buffer) const;
  Inferred Describe(const Name& name, const Binding& binding) const;

  const Program& program_;
  const RunOptions& options_;
  const Context& context_;
  Plan* plan_;

  absl::InlinedVector<Signature, 1> signatures_;
  Names last_results_;
  absl::InlinedVector<const Name*, 2> outputs_;
  // Every name has its entry before the first step, so pointers to them stay valid.
  absl::flat_hash_map<absl::string_view, Binding> bindings_;
  absl::InlinedVector<absl::string_view, 2> stored_;
  std::vector<Patch> patches_;
};

}  // namespace tensorops
