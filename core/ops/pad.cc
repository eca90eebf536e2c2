// StableHLO's pad.
#include <algorithm>

#include "core/engines/copy/copy.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"

namespace tensorops {
namespace {

// How many of `size` elements, `spacing` apart from 0, lie before `position`.
int64_t ElementsBefore(Int128 position, Int128 spacing, int64_t size) {
  return static_cast<int64_t>(std::clamp<Int128>((position + spacing - 1) / spacing, 0, size));
}

}  // namespace

absl::Status Pad::Apply(Frame& frame) const {
  const Tensor& source = frame[operand];
  const Context& context = frame.context();
  const int rank = source.rank();
  RETURN_IF_ERROR(CheckScalar("padding_value", frame[padding_value], source.dtype(), 1));
  ASSIGN_OR_RETURN(const Dims low, OnePerDimOr(0, {"edge_padding_low", edge_padding_low}, rank, 2));
  ASSIGN_OR_RETURN(const Dims high,
                   OnePerDimOr(0, {"edge_padding_high", edge_padding_high}, rank, 2));
  ASSIGN_OR_RETURN(const Dims interior,
                   OnePerDimOr(0, {"interior_padding", interior_padding}, rank, 2));
  RETURN_IF_ERROR(CheckAtLeast({"interior_padding", interior}, 0, 3));
  Dims shape;
  for (int d = 0; d < rank; ++d) {
    const int64_t size = source.shape()[d];
    const Int128 padded =
        Int128{std::max<int64_t>(size - 1, 0)} * interior[d] + size + low[d] + high[d];
    REQUIRE(padded >= 0, "dimension ", d, " has size ", size, ", which the padding makes negative",
            Cite(4));
    REQUIRE(padded <= INT64_MAX, "the padded size of dimension ", d, " does not fit in 64 bits");
    shape.push_back(static_cast<int64_t>(padded));
  }
  ASSIGN_OR_RETURN(const Tensor result,
                   Tensor::Allocate({source.dtype(), shape}, *context.allocator));

  // `to` is narrowed, one dimension at a time, to where the operand's elements go. Each border that
  // it leaves out is filled with the padding value.
  Layout from = source.layout();
  Layout to = result.layout();
  // If the rows are short or the result is small, one fill of the whole result is faster than
  // filling each border.
  bool filled = rank > 1 && shape.back() != source.shape().back() &&
                shape.back() * source.element_size() <= 128;
  filled |= result.byte_size() <= context.tuning.task_bytes / 4;
  if (filled) RETURN_IF_ERROR(FillWith(result, frame[padding_value], context));
  for (int d = 0; d < rank; ++d) {
    const Int128 spacing = Int128{interior[d]} + 1;
    const Range kept{ElementsBefore(-Int128{low[d]}, spacing, from.shape[d]),
                     ElementsBefore(Int128{shape[d]} - low[d], spacing, from.shape[d])};
    const auto start = static_cast<int64_t>(kept.size() > 0 ? low[d] + kept.begin * spacing : 0);
    const auto step = static_cast<int64_t>(kept.size() > 1 ? spacing : 1);
    const Range hole = step == 1 ? Range{start, start + kept.size()} : Range{};
    for (const Range edge : {Range{0, hole.begin}, Range{hole.end, shape[d]}}) {
      if (filled || edge.size() == 0) continue;
      Layout border = to;
      border.Narrow(d, edge.begin, edge.size());
      RETURN_IF_ERROR(FillWith(result.View(border), frame[padding_value], context));
    }
    filled |= step > 1;
    from.Narrow(d, kept.begin, kept.size());
    to.Narrow(d, start, kept.size(), step);
  }
  RETURN_IF_ERROR(CopyInto(result.View(to), source.View(from), context));
  return frame.Return(result);
}

}  // namespace tensorops
