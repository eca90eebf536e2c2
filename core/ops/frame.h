// What one step sees of a running program.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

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
  bool is_zero = false;  // Every byte is known to be 0.
};

// Told which bytes of a buffer are about to be read. An error stops the read.
using BeforeRead = std::function<absl::Status(const Buffer&, const Footprint&)>;

// Calls `before_read` for the addressing's windows in `tensor`, unless they hold no element.
inline absl::Status NotifyBeforeRead(const BeforeRead& before_read, const Tensor& tensor,
                                     const Addressing& addressing, const Context& context) {
  if (tensor.element_count() == 0 || ElementCount(addressing.DenseShape()) == 0) {
    return absl::OkStatus();
  }
  const absl::StatusOr<Footprint> footprint = FootprintOf(tensor, addressing, context);
  return footprint.ok() ? before_read(*tensor.buffer(), *footprint) : footprint.status();
}

// Calls Buffer::Resize on a stored tensor's buffer, at a moment when nothing else uses it.
using Grow = std::function<absl::Status(Buffer&, int64_t size)>;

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

  // For an operation that changes its operand's length. `grow` is unset if that needs a copy.
  Destination& mutable_destination() { return destinations_.front(); }
  const Grow& grow() const { return *grow_; }
  void ReportFirstRow(int64_t row) { first_row_ = row; }

  // For an elementwise operation: the stored operand that result `r` may be written over, or null.
  const Destination* Overwritable(size_t r) const {
    return r < overwritable_.size() && overwritable_[r] ? &*overwritable_[r] : nullptr;
  }

  // An operation must call this before it reads elements of its Use::kReadPart operand. If it has
  // work to do for the addressing, it can ask first whether the reads are watched.
  bool reads_are_watched() const { return before_read_ != nullptr; }
  absl::Status NotifyBeforeRead(const Addressing& addressing) const {
    if (!reads_are_watched()) return absl::OkStatus();
    return tensorops::NotifyBeforeRead(*before_read_, *operands_.front(), addressing, context_);
  }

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
  std::vector<std::optional<Destination>> overwritable_;
  const BeforeRead* before_read_ = nullptr;
  const Grow* grow_ = nullptr;
  std::optional<int64_t> first_row_;
  absl::InlinedVector<Value, 1> results_;
  bool memory_is_known_ = true;
};

}  // namespace tensorops
