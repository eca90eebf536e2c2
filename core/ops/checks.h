// Checks that several operations share. Each fails with INVALID_ARGUMENT. A `constraint` parameter
// is the number of the StableHLO constraint that the message should cite, or 0 for none.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "core/engines/map/reducer.h"
#include "core/engines/rules.h"
#include "core/tensor/tensor.h"

// Unless `condition` holds, returns INVALID_ARGUMENT with a message joined from the further
// arguments.
#define REQUIRE(condition, ...)            \
  do {                                     \
    if (!(condition)) [[unlikely]]         \
      return InvalidArgument(__VA_ARGS__); \
  } while (false)

namespace tensorops {

// A list attribute, with its name.
struct ListAttribute {
  absl::string_view field;
  DimSpan values;
};

// Returns " (C21)" for 21, and "" for 0.
std::string Cite(int constraint);

// Adds the citation to an INVALID_ARGUMENT.
absl::Status WithCitation(const absl::Status& status, int constraint);

// Checks that the list has one entry for each of the operand's dimensions.
absl::Status CheckOnePerDim(ListAttribute list, int rank, int constraint);
absl::Status CheckAtLeast(ListAttribute list, int64_t least, int constraint);
// Checks that each entry is a dimension of a tensor of this rank, which messages call `tensor`.
absl::Status CheckAreDims(ListAttribute list, absl::string_view tensor, int64_t rank,
                          int constraint);
absl::Status CheckSorted(ListAttribute list, int constraint);
// Checks that no value occurs twice in the two lists together.
absl::Status CheckUnique(ListAttribute list, ListAttribute other, int constraint);
// Checks that sizes[d] is from 0 to shape[d], for each of the operand's dimensions.
absl::Status CheckFitInside(ListAttribute sizes, DimSpan shape, int constraint);

// Returns the list, which must have one entry for each dimension. An empty list stands for `usual`
// in each.
absl::StatusOr<Dims> OnePerDimOr(int64_t usual, ListAttribute list, int rank, int constraint);

// Returns the axis as a number from 0 to rank - 1. A negative `axis` counts from the end.
absl::StatusOr<int> ResolveAxis(absl::string_view field, int64_t axis, int rank);

absl::Status CheckIsIndex(absl::string_view field, const Tensor& indices);
// Checks that `indices` is 1-D, with an integer for each of the operand's dimensions.
absl::Status CheckIndexVector(absl::string_view field, const Tensor& indices, int rank,
                              int constraint);
absl::Status CheckDtype(absl::string_view field, const Tensor& tensor, Dtype dtype,
                        int constraint = 0);
// Checks that `scalar` is unset, or has rank 0 and this dtype.
absl::Status CheckScalar(absl::string_view field, const Tensor& scalar, Dtype dtype,
                         int constraint = 0);
// Checks that the tensors all have one shape.
absl::Status CheckSameShape(absl::string_view field, absl::Span<const Tensor> tensors,
                            int constraint);
absl::StatusOr<Tensor> Broadcast(absl::string_view field, const Tensor& tensor, DimSpan shape);

absl::Status CheckIndexRule(const IndexRule& rule, std::initializer_list<OutOfBounds> allowed);

// Returns the reducer of a reduction, whose default combiner is kAdd. kReplace and kSubtract are
// refused, since they depend on order.
absl::StatusOr<Reducer> ReducerForReduction(Combiner combiner, Dtype dtype);

}  // namespace tensorops
