#include "core/ops/resized.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"

namespace tensorops {
namespace {

Tensor RowsOf(const Tensor& tensor, int64_t begin, int64_t end) {
  Layout layout = tensor.layout();
  layout.Narrow(0, begin, end - begin);
  return tensor.View(layout);
}

absl::Status FillRows(const Tensor& target, const Tensor& tail, const Context& context) {
  if (target.element_count() == 0) return absl::OkStatus();
  return tail ? CopyInto(target, tail, context) : FillWith(target, {}, context);
}

}  // namespace

absl::Status ResizeDestination(Frame& frame, int64_t rows, const Tensor& tail) {
  Destination& destination = frame.mutable_destination();
  const Context& context = frame.context();
  const Tensor old = destination.tensor;
  const int64_t kept = std::min(rows, old.shape()[0]);
  TensorType type = old.type();
  type.shape[0] = rows;
  ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(type));
  if (!destination.shared || !frame.grow() || old.layout().offset != 0) {
    ASSIGN_OR_RETURN(Tensor resized, Tensor::Allocate(type, *context.allocator));
    RETURN_IF_ERROR(FillRows(RowsOf(resized, 0, kept), RowsOf(old, 0, kept), context));
    RETURN_IF_ERROR(FillRows(RowsOf(resized, kept, rows), tail, context));
    destination.tensor = std::move(resized);
    return absl::OkStatus();
  }
  // Rows that were cut may still be in the buffer, and readers of an older version may need them.
  Buffer& buffer = *old.buffer();
  const int64_t old_capacity = buffer.size();
  if (bytes > old_capacity) {
    RETURN_IF_ERROR(context.dry_run ? buffer.Resize(bytes) : frame.grow()(buffer, bytes));
  }
  const Tensor resized(type, old.buffer());
  if (bytes > old.byte_size() && (tail || old_capacity > old.byte_size())) {
    const int64_t row_bytes = bytes / rows;
    const Tensor target =
        RowsOf(resized, kept, tail ? rows : std::min(rows, CeilDiv(old_capacity, row_bytes)));
    Destination view = destination.View(target.layout());
    if (old_capacity == old.byte_size()) view.before_write = destination.before_first_write;
    RETURN_IF_ERROR(view.NotifyBeforeWrite(Addressing::OfWindow(target.shape()), context));
    RETURN_IF_ERROR(FillRows(target, tail, context.Uninterrupted()));
  }
  destination.tensor = resized;
  return absl::OkStatus();
}

}  // namespace tensorops
