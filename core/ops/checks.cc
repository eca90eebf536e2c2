#include "core/ops/checks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

namespace tensorops {

std::string Cite(int constraint) {
  return constraint == 0 ? "" : absl::StrCat(" (C", constraint, ")");
}

absl::Status WithCitation(const absl::Status& status, int constraint) {
  return status.ok() ? status : InvalidArgument(status.message(), Cite(constraint));
}

absl::Status CheckOnePerDim(ListAttribute list, int rank, int constraint) {
  REQUIRE(std::ssize(list.values) == rank, list.field, " has ", list.values.size(),
          " entries, but the operand has rank ", rank, Cite(constraint));
  return absl::OkStatus();
}

absl::Status CheckAtLeast(ListAttribute list, int64_t least, int constraint) {
  for (size_t i = 0; i < list.values.size(); ++i) {
    REQUIRE(list.values[i] >= least, list.field, "[", i, "] is ", list.values[i], ", but must be ",
            least, " or more", Cite(constraint));
  }
  return absl::OkStatus();
}

absl::Status CheckAreDims(ListAttribute list, absl::string_view tensor, int64_t rank,
                          int constraint) {
  for (size_t i = 0; i < list.values.size(); ++i) {
    REQUIRE(list.values[i] >= 0 && list.values[i] < rank, list.field, "[", i, "] is ",
            list.values[i], ", but ", tensor, " has rank ", rank, Cite(constraint));
  }
  return absl::OkStatus();
}

absl::Status CheckSorted(ListAttribute list, int constraint) {
  REQUIRE(std::ranges::is_sorted(list.values), list.field, " is ", ToString(list.values),
          ", but must be sorted", Cite(constraint));
  return absl::OkStatus();
}

absl::Status CheckUnique(ListAttribute list, ListAttribute other, int constraint) {
  if (list.values.size() + other.values.size() < 2) return absl::OkStatus();
  Dims all(list.values.begin(), list.values.end());
  all.insert(all.end(), other.values.begin(), other.values.end());
  std::ranges::sort(all);
  const auto twice = std::ranges::adjacent_find(all);
  REQUIRE(twice == all.end(), *twice, " is twice in ", list.field,
          other.values.empty() ? "" : " and ", other.values.empty() ? "" : other.field,
          ", but may be there once", Cite(constraint));
  return absl::OkStatus();
}

absl::Status CheckFitInside(ListAttribute sizes, DimSpan shape, int constraint) {
  RETURN_IF_ERROR(CheckAtLeast(sizes, 0, constraint));
  for (size_t d = 0; d < shape.size(); ++d) {
    REQUIRE(sizes.values[d] <= shape[d], sizes.field, "[", d, "] is ", sizes.values[d],
            ", but operand dimension ", d, " has size ", shape[d], Cite(constraint));
  }
  return absl::OkStatus();
}

absl::StatusOr<Dims> OnePerDimOr(int64_t usual, ListAttribute list, int rank, int constraint) {
  if (list.values.empty()) return Dims(rank, usual);
  RETURN_IF_ERROR(CheckOnePerDim(list, rank, constraint));
  return Dims(list.values.begin(), list.values.end());
}

absl::StatusOr<int> ResolveAxis(absl::string_view field, int64_t axis, int rank) {
  REQUIRE(axis >= -rank && axis < rank, field, " is ", axis, ", but must be from ", -rank, " to ",
          rank - 1);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::Status CheckIsIndex(absl::string_view field, const Tensor& indices) {
  REQUIRE(IsInteger(indices.dtype()), field, " is ", NameOf(indices.dtype()),
          ", but must have an integer dtype");
  return absl::OkStatus();
}

absl::Status CheckIndexVector(absl::string_view field, const Tensor& indices, int rank,
                              int constraint) {
  REQUIRE(indices.shape() == Dims{rank}, field, " has shape ", ToString(indices.shape()),
          ", but must have shape [", rank, "], the operand's rank", Cite(constraint));
  return CheckIsIndex(field, indices);
}

absl::Status CheckDtype(absl::string_view field, const Tensor& tensor, Dtype dtype,
                        int constraint) {
  REQUIRE(tensor.dtype() == dtype, field, " is ", NameOf(tensor.dtype()), ", but must be ",
          NameOf(dtype), Cite(constraint));
  return absl::OkStatus();
}

absl::Status CheckScalar(absl::string_view field, const Tensor& scalar, Dtype dtype,
                         int constraint) {
  if (!scalar) return absl::OkStatus();
  REQUIRE(scalar.rank() == 0, field, " has shape ", ToString(scalar.shape()),
          ", but must have rank 0");
  return CheckDtype(field, scalar, dtype, constraint);
}

absl::Status CheckSameShape(absl::string_view field, absl::Span<const Tensor> tensors,
                            int constraint) {
  for (size_t i = 1; i < tensors.size(); ++i) {
    REQUIRE(tensors[i].shape() == tensors[0].shape(), field, "[", i, "] has shape ",
            ToString(tensors[i].shape()), ", but ", field, "[0] has shape ",
            ToString(tensors[0].shape()), Cite(constraint));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Broadcast(absl::string_view field, const Tensor& tensor, DimSpan shape) {
  RETURN_IF_ERROR(ByteSize(tensor.dtype(), shape).status());
  std::optional<Layout> layout = tensor.layout().BroadcastTo(shape);
  REQUIRE(layout, field, " has shape ", ToString(tensor.shape()), ", but must broadcast to ",
          ToString(shape));
  return tensor.View(*std::move(layout));
}

absl::Status CheckIndexRule(const IndexRule& rule, std::initializer_list<OutOfBounds> allowed) {
  static constexpr absl::string_view kNames[] = {"ERROR", "CLAMP", "DROP", "DROP_WINDOW", "FILL"};
  const auto name = [](OutOfBounds value) { return kNames[std::to_underlying(value) - 1]; };
  const auto append = [&](std::string* text, OutOfBounds value) {
    absl::StrAppend(text, name(value));
  };
  REQUIRE(std::ranges::contains(allowed, rule.out_of_bounds), "out_of_bounds is ",
          name(rule.out_of_bounds), ", but must be one of ", absl::StrJoin(allowed, ", ", append));
  return absl::OkStatus();
}

absl::StatusOr<Reducer> ReducerForReduction(Combiner combiner, Dtype dtype) {
  REQUIRE(combiner != Combiner::kReplace && combiner != Combiner::kSubtract, "combiner is ",
          NameOf(combiner), ", but a reduction needs one for which order does not matter");
  return Reducer::Of(combiner == Combiner::kDefault ? Combiner::kAdd : combiner, dtype);
}

}  // namespace tensorops
