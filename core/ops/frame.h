// What one step sees of a running program.
#pragma once

#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/engines/scatter/destination.h"
#include "core/ops/operations.h"
#include "core/parallel/context.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// A tensor in a program. In a dry run, what depends on data is not known.
struct Value {
  Value() = default;
  explicit Value(Tensor&& tensor) : tensor(std::move(tensor)) {}
  explicit Value(const TensorType& partial_type) : partial_type(partial_type) {}

  Tensor tensor;  // Unset if its shape is not known.
  // Set in place of `tensor`, with -1 for each unknown size.
  std::optional<TensorType> partial_type;
  bool offset_is_known = true;
  bool strides_are_known = true;
};

// The operands and results of one step. The same Apply both checks an operation, in a dry run whose
// buffers hold no bytes, and runs it.
class Frame {
 public:
  Frame(const Context& context, absl::Span<const Operand> fields)
      : context_(context), fields_(fields) {}

  const Context& context() const { return context_; }

  // The tensor for a field of the operation; unset if an optional one was left out. For an operand
  // that is updated, it is the contiguous tensor to write.
  const Tensor& operator[](const Name& field) const {
    size_t i = 0;
    while (&fields_[i].name != &field) ++i;
    return *operands_[i];
  }

  absl::InlinedVector<Tensor, 2> operator[](const Names& fields) const {
    absl::InlinedVector<Tensor, 2> tensors;
    for (const Name& field : fields) tensors.push_back((*this)[field]);
    return tensors;
  }

  // The operands that are updated, in order. They become the results.
  absl::Span<const Destination> destinations() const { return destinations_; }
  const Destination& destination() const { return destinations_.front(); }

  absl::Status Return(Value value) {
    results_.push_back(std::move(value));
    return absl::OkStatus();
  }
  absl::Status Return(Tensor tensor) {
    results_.emplace_back(std::move(tensor));
    return absl::OkStatus();
  }
  absl::Status Return(absl::StatusOr<Tensor>&& tensor) {
    if (!tensor.ok()) return tensor.status();
    return Return(*std::move(tensor));
  }

  // Tells a dry run that the step will allocate an amount that depends on data.
  void MemoryDependsOnData() { memory_is_known_ = false; }

 private:
  friend class Interpreter;

  const Context& context_;
  absl::Span<const Operand> fields_;
  absl::InlinedVector<const Tensor*, 5> operands_;  // One for each field.
  absl::InlinedVector<Destination, 1> destinations_;
  absl::InlinedVector<Value, 1> results_;
  bool memory_is_known_ = true;
};

}  // namespace tensorops
