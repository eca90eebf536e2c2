// Adds rows at the end of the first dimension.
#include <algorithm>
#include <ranges>

#include "core/ops/checks.h"
#include "core/ops/resized.h"

namespace tensorops {

absl::Status Append::Apply(Frame& frame) const {
  const Tensor& table = frame[operand];
  const Tensor& tail = frame[rows];
  REQUIRE(table.rank() > 0, "the operand is a scalar, which has no rows");
  RETURN_IF_ERROR(CheckDtype("rows", tail, table.dtype()));
  const auto row_shape = [](const Tensor& tensor) { return tensor.shape() | std::views::drop(1); };
  REQUIRE(tail.rank() == table.rank() && std::ranges::equal(row_shape(tail), row_shape(table)),
          "rows has shape ", ToString(tail.shape()), ", but must be as the operand's ",
          ToString(table.shape()), " in all but the first dimension");
  const int64_t first = table.shape()[0];
  REQUIRE(tail.shape()[0] <= INT64_MAX - first, "the result would have 2^63 rows or more");
  frame.ReportFirstRow(first);
  return ResizeDestination(frame, first + tail.shape()[0], tail);
}

}  // namespace tensorops
