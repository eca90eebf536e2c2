// Runs a program's steps. A dry run of the same code checks and sizes it.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/ops/frame.h"
#include "core/program/program.h"
#include "core/program/scope.h"

namespace tensorops {

Signature SignatureOf(const Step& step);

class Interpreter {
 public:
  // `plan` is set in a dry run, and collects what is learnt.
  Interpreter(const Program& program, const RunOptions& options, Plan* plan);

  // On failure, it undoes its writes.
  absl::StatusOr<Outcome> Run(absl::Span<NamedTensor> values);

 private:
  // A step with its names looked up.
  struct Linked {
    size_t index;
    Signature signature;
    absl::InlinedVector<Binding*, 5> operands;  // Null for an optional one that is left out.
    absl::InlinedVector<Binding*, 1> results;
  };

  absl::Status Execute(absl::Span<NamedTensor> values, Outcome& outcome);
  void Link(size_t value_count);
  absl::Status BindValue(NamedTensor& value);
  absl::Status RunStep(const Linked& step);
  absl::Status CheckNames(const Linked& step) const;
  absl::Status Apply(const Linked& step, absl::Span<Held> results);
  absl::StatusOr<Destination> DestinationOf(const Linked& step, size_t i);
  absl::Status Define(Binding& binding, Held value, bool in_place);
  absl::Status CollectOutput(const Binding& binding, Outcome& outcome);
  absl::Status CheckRank(absl::string_view name, size_t rank) const;

  const Program& program_;
  const RunOptions& options_;
  const Context& context_;
  Plan* plan_;

  Scope scope_;
  absl::InlinedVector<Linked, 1> steps_;
  absl::InlinedVector<Name, 1> unnamed_results_;
  absl::InlinedVector<Binding*, 2> outputs_;
  std::vector<Patch> patches_;
};

}  // namespace tensorops
