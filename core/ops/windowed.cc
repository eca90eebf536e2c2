#include "core/ops/windowed.h"

#include "core/ops/checks.h"

namespace tensorops {
namespace {

absl::StatusOr<Dims> PositivePerDim(ListAttribute list, int rank, int constraint) {
  ASSIGN_OR_RETURN(Dims values, OnePerDimOr(1, list, rank, constraint));
  RETURN_IF_ERROR(CheckAtLeast(list, 1, constraint + 1));
  return values;
}

}  // namespace

absl::StatusOr<Window> CheckedWindow(const WindowAttributes& attributes, DimSpan shape,
                                     int padding_constraint) {
  const int rank = static_cast<int>(shape.size());
  const ListAttribute sizes{"window_dimensions", attributes.window_dimensions};
  RETURN_IF_ERROR(CheckOnePerDim(sizes, rank, 4));
  RETURN_IF_ERROR(CheckAtLeast(sizes, 1, 5));
  ASSIGN_OR_RETURN(const Dims strides,
                   PositivePerDim({"window_strides", attributes.window_strides}, rank, 6));
  ASSIGN_OR_RETURN(const Dims base_dilations,
                   PositivePerDim({"base_dilations", attributes.base_dilations}, rank, 8));
  ASSIGN_OR_RETURN(const Dims window_dilations,
                   PositivePerDim({"window_dilations", attributes.window_dilations}, rank, 10));
  ASSIGN_OR_RETURN(const Dims low, OnePerDimOr(0, {"padding_low", attributes.padding_low}, rank,
                                               padding_constraint));
  ASSIGN_OR_RETURN(const Dims high, OnePerDimOr(0, {"padding_high", attributes.padding_high}, rank,
                                                padding_constraint));
  Window window;
  for (int d = 0; d < rank; ++d) {
    const Int128 dilated = shape[d] == 0 ? 0 : Int128{shape[d] - 1} * base_dilations[d] + 1;
    const Int128 padded = dilated + low[d] + high[d];
    const Int128 reach = Int128{sizes.values[d] - 1} * window_dilations[d] + 1;
    REQUIRE(padded <= INT64_MAX, "the padded and dilated size of dimension ", d,
            " does not fit in 64 bits");
    const auto count = static_cast<int64_t>(reach > padded ? 0 : (padded - reach) / strides[d] + 1);
    window.push_back({shape[d], count, sizes.values[d], strides[d], base_dilations[d],
                      window_dilations[d], low[d]});
  }
  return window;
}

}  // namespace tensorops
