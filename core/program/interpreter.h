// Runs a program's steps. A dry run of the same code checks and sizes it.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/ops/frame.h"
#include "core/program/program.h"
#include "core/program/scope.h"

namespace tensorops {

class Interpreter {
 public:
  // `plan` is set in a dry run, and collects what is learnt.
  Interpreter(const Program& program, const RunOptions& options, Plan* plan);

  // Takes the tensors out of `values`, unless they are const. On failure, it undoes its writes.
  template <typename Named>
  absl::StatusOr<Outcome> Run(absl::Span<Named> values) {
    Link(values.size());
    for (Named& value : values) {
      Binding& binding = scope_[value.name];
      binding.tensor = Tensor(std::move(value.tensor));
      if (absl::Status status = Admit(binding); !status.ok()) return status;
    }
    return RunSteps();
  }

 private:
  // A step with its names looked up.
  struct Linked {
    Linked(size_t index, const Step& step) : index(index), signature(SignatureOf(step)) {}

    size_t index;
    Signature signature;
    absl::InlinedVector<Binding*, 5> operands;  // Null for an optional one that is left out.
    absl::InlinedVector<Binding*, 1> results;
  };

  void Link(size_t value_count);
  absl::Status Admit(Binding& input) const;
  absl::StatusOr<Outcome> RunSteps();
  absl::Status Execute(Outcome& outcome);
  absl::Status RunStep(const Linked& step);
  absl::Status CheckNames(const Linked& step) const;
  absl::Status Apply(const Linked& step, Frame& frame);
  absl::Status AddDestination(const Linked& step, size_t i, Frame& frame);
  absl::Status OfferStoredOperands(const Linked& step, Frame& frame);
  void WatchWrites(const Linked& step, const Binding& operand, Destination& destination);
  absl::Status WatchReads(const Linked& step, Frame& frame) const;
  absl::Status NotifyBeforeReadingAll(const Tensor& tensor) const;
  static Provenance Trace(const Linked& step, size_t r, Value& result);
  absl::Status Define(Binding& binding, Value& value, const Provenance& provenance, bool in_place);
  absl::Status CollectOutput(Binding& binding, bool last, Outcome& outcome);
  absl::Status CheckRank(absl::string_view name, size_t rank) const;

  const Program& program_;
  const RunOptions& options_;
  const Context& context_;
  Plan* plan_;

  Scope scope_;
  absl::InlinedVector<Linked, 1> steps_;
  std::vector<Name> unnamed_results_;
  absl::InlinedVector<Binding*, 2> outputs_;
  std::vector<UndoRecord> undo_log_;
  absl::InlinedVector<int64_t, 1> first_rows_;
};

}  // namespace tensorops
