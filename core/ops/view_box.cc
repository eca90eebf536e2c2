#include "core/ops/view_box.h"

#include <algorithm>

#include "core/engines/vector/index.h"
#include "core/ops/checks.h"

namespace tensorops {
namespace {

// Returns the list, or the values of the `dynamic` tensor that is given in its place. A dry run
// cannot read those, and gets `stand_in` for each.
absl::StatusOr<Dims> ListOrTensor(ListAttribute list, const Tensor& dynamic, int rank,
                                  int64_t stand_in, bool dry_run) {
  if (!dynamic) {
    RETURN_IF_ERROR(CheckOnePerDim(list, rank, 0));
    return Dims(list.values.begin(), list.values.end());
  }
  const std::string field = absl::StrCat("dynamic_", list.field);
  REQUIRE(list.values.empty(), field, " goes in place of ", list.field, ", but both are given");
  RETURN_IF_ERROR(CheckIndexVector(field, dynamic, rank, 0));
  Dims values(rank, stand_in);
  if (!dry_run && rank > 0)
    LoadIndices(values.data(), dynamic.dtype(), {dynamic.data(), dynamic.byte_stride(0)}, rank);
  return values;
}

absl::Status CheckInside(int d, int64_t offset, int64_t size, int64_t stride, int64_t limit) {
  const Int128 last = offset + Int128{size - 1} * stride;
  const bool inside =
      offset >= 0 && (size == 0 ? offset <= limit : offset < limit && last >= 0 && last < limit);
  REQUIRE(inside, "in dimension ", d, " the view has offset ", offset, ", size ", size,
          " and stride ", stride, ", but the operand has size ", limit);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Value> ViewOf(const Tensor& operand, const Box& box, const Frame& frame) {
  const int rank = operand.rank();
  const bool dry_run = frame.context().dry_run;
  const auto is_known = [&](const Name& dynamic) { return !dry_run || dynamic.empty(); };
  const Dims given_strides =
      box.strides.empty() && box.dynamic_strides.empty() ? Dims(rank, 1) : box.strides;
  ASSIGN_OR_RETURN(const Dims offsets, ListOrTensor({"offsets", box.offsets},
                                                    frame[box.dynamic_offsets], rank, 0, dry_run));
  ASSIGN_OR_RETURN(const Dims sizes,
                   ListOrTensor({"sizes", box.sizes}, frame[box.dynamic_sizes], rank, 0, dry_run));
  // Unknown strides are taken as -1. Such a view is never contiguous, so a dry run plans memory for
  // the copy that may be needed.
  ASSIGN_OR_RETURN(const Dims strides, ListOrTensor({"strides", given_strides},
                                                    frame[box.dynamic_strides], rank, -1, dry_run));
  RETURN_IF_ERROR(CheckAreDims({"drop_dims", box.drop_dims}, "the operand", rank, 0));
  RETURN_IF_ERROR(CheckUnique({"drop_dims", box.drop_dims}, {}, 0));
  if (!is_known(box.dynamic_sizes)) {
    return Value(TensorType{operand.dtype(), Dims(rank - box.drop_dims.size(), -1)});
  }
  RETURN_IF_ERROR(CheckFitInside({"sizes", sizes}, operand.shape(), 0));

  Layout view = operand.layout();
  for (int d = rank - 1; d >= 0; --d) {
    REQUIRE(strides[d] != 0, "strides[", d, "] is 0, but must be positive or negative");
    if (is_known(box.dynamic_offsets)) {
      const int64_t checked =
          is_known(box.dynamic_strides) ? sizes[d] : std::min<int64_t>(sizes[d], 1);
      RETURN_IF_ERROR(CheckInside(d, offsets[d], checked, strides[d], operand.shape()[d]));
    } else {
      const int64_t start = strides[d] > 0 || sizes[d] == 0 ? 0 : operand.shape()[d] - 1;
      RETURN_IF_ERROR(CheckInside(d, start, sizes[d], strides[d], operand.shape()[d]));
    }
    view.Narrow(d, offsets[d], sizes[d], strides[d]);
    if (!std::ranges::contains(box.drop_dims, d)) continue;
    REQUIRE(sizes[d] == 1, "drop_dims has ", d, ", but sizes[", d, "] is ", sizes[d],
            " and must be 1");
    view.shape.erase(view.shape.begin() + d);
    view.strides.erase(view.strides.begin() + d);
  }
  Value value(operand.View(view));
  value.offset_is_known = is_known(box.dynamic_offsets);
  value.strides_are_known = is_known(box.dynamic_strides);
  return value;
}

}  // namespace tensorops
