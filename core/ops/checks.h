// Checks that several operations share. A `constraint` is StableHLO's number for it, or 0.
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

// Fails with INVALID_ARGUMENT, and a message joined from the further arguments.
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

// " (C21)", or nothing.
std::string Cite(int constraint);

// Cites the constraint on a computation's type, if that is what `status` refuses.
absl::Status CiteIfComputation(absl::Status status, int constraint);

// One entry for each of the operand's dimensions.
absl::Status CheckOnePerDim(ListAttribute list, int rank, int constraint);
absl::Status CheckAtLeast(ListAttribute list, int64_t least, int constraint);
// Each entry is a dimension of `tensor`, which has this rank.
absl::Status CheckAreDims(ListAttribute list, absl::string_view tensor, int64_t rank,
                          int constraint);
absl::Status CheckSorted(ListAttribute list, int constraint);
// No value is twice in the two lists together.
absl::Status CheckUnique(ListAttribute list, ListAttribute other, int constraint);
// Each entry is from 0 to the size of the operand's dimension.
absl::Status CheckFitInside(ListAttribute sizes, DimSpan shape, int constraint);

// The list, with one entry for each dimension; or, if it is empty, `usual` for each.
absl::StatusOr<Dims> OnePerDimOr(int64_t usual, ListAttribute list, int rank, int constraint);

// From 0 to rank - 1, for an axis that may count from the end.
absl::StatusOr<int> ResolveAxis(absl::string_view field, int64_t axis, int rank);

absl::Status CheckIsIndex(absl::string_view field, const Tensor& indices);
// 1-D, with an integer for each of the operand's dimensions.
absl::Status CheckIndexVector(absl::string_view field, const Tensor& indices, int rank,
                              int constraint);
absl::Status CheckDtype(absl::string_view field, const Tensor& tensor, Dtype dtype,
                        int constraint = 0);
// Unset, or of rank 0 and this dtype.
absl::Status CheckScalar(absl::string_view field, const Tensor& scalar, Dtype dtype,
                         int constraint = 0);
// All of one shape.
absl::Status CheckSameShape(absl::string_view field, absl::Span<const Tensor> tensors,
                            int constraint);
absl::StatusOr<Tensor> Broadcast(absl::string_view field, const Tensor& tensor, DimSpan shape);

absl::Status CheckIndexRule(const IndexRule& rule, std::initializer_list<OutOfBounds> allowed);

// kAdd by default. kReplace and kSubtract are refused.
absl::StatusOr<Reducer> ReducerForReduction(Combiner combiner, Dtype dtype);

}  // namespace tensorops
