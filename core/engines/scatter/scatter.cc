// Checks a scatter's rule, and chooses its method.
#include "core/engines/scatter/scatter.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "core/engines/scatter/scatter_methods.h"

namespace tensorops {
namespace {

constexpr int64_t kShortestWidenedRow = 4;
constexpr int64_t kMostWidenedElements = 1 << 16;

// Returns `updates`, or a copy with whole rows written out. Updates that are broadcast along a
// window's rows would otherwise be applied an element at a time. The copy is made only if it is
// small.
absl::StatusOr<Tensor> WithWholeRows(const Tensor& updates, const Addressing& addressing,
                                     const Context& context) {
  Layout given = updates.layout();
  int64_t row = 1;
  bool repeats = false;
  bool in_row = true;
  for (int d = updates.rank() - 1; d >= 0; --d) {
    in_row &= addressing.dims[d].index_dim == kNoDim &&
              SaturatingProduct(row, given.shape[d]) <= kMostWidenedElements;
    if (in_row) row *= given.shape[d];
    if (given.strides[d] != 0 || given.shape[d] == 1) continue;
    repeats |= in_row;
    if (!in_row) given.shape[d] = 1;
  }
  if (!repeats || row < kShortestWidenedRow || ElementCount(given.shape) > kMostWidenedElements) {
    return updates;
  }
  ASSIGN_OR_RETURN(const Tensor rows, Clone(updates.View(given), context));
  return rows.View(rows.layout().BroadcastTo(updates.shape()).value_or(Layout()));
}

bool MayClip(const Addressing& addressing) {
  const auto is_moved_window = [&map = addressing.index_map](const DenseDim& dim) {
    return dim.size > 1 && std::ranges::contains(map, dim.table_dim);
  };
  return addressing.rule.out_of_bounds == OutOfBounds::kDrop &&
         std::ranges::any_of(addressing.dims, is_moved_window);
}

// Returns copies of the updates if their strides differ or are broadcast. Otherwise returns an
// empty list, and the updates are used as they are.
absl::StatusOr<std::vector<Tensor>> Rearranged(absl::Span<const Tensor> updates,
                                               const Addressing& addressing,
                                               const Context& context) {
  const Dims& strides = updates.front().layout().strides;
  const bool alike = std::all_of(updates.begin() + 1, updates.end(), [&](const Tensor& tensor) {
    return tensor.layout().strides == strides;
  });
  std::vector<Tensor> copies;
  if (alike && !std::ranges::contains(strides, 0)) return copies;
  for (const Tensor& tensor : updates) {
    ASSIGN_OR_RETURN(copies.emplace_back(), alike ? WithWholeRows(tensor, addressing, context)
                                                  : Contiguous(tensor, context));
  }
  return copies;
}

}  // namespace

absl::Status ScatterInto(absl::Span<const Destination> targets, absl::Span<const Tensor> updates,
                         const Addressing& addressing, const UpdateRule& rule,
                         const Tensor& init_value, const Context& context) {
  const Tensor& first = targets.front().tensor;
  std::optional<Function> function;
  std::optional<Reducer> reducer;
  if (rule.computation) {
    if (rule.combiner != Combiner::kDefault || rule.exclude_self) {
      return InvalidArgument("a computation goes in place of combiner and exclude_self, but ",
                             rule.exclude_self ? "exclude_self" : "combiner", " is set too");
    }
    absl::InlinedVector<Dtype, 8> dtypes;
    for (const Destination& target : targets) dtypes.push_back(target.tensor.dtype());
    ASSIGN_OR_RETURN(function, Function::Compile(*rule.computation, dtypes));
  } else if (targets.size() > 1) {
    for (size_t i = 0; i < targets.size(); ++i) {
      RETURN_IF_ERROR(ScatterInto(targets.subspan(i, 1), updates.subspan(i, 1), addressing, rule,
                                  init_value, context));
    }
    return absl::OkStatus();
  } else if (rule.combiner != Combiner::kDefault && rule.combiner != Combiner::kReplace) {
    ASSIGN_OR_RETURN(reducer, Reducer::Of(rule.combiner, first.dtype()));
  }
  if (first.element_count() == 0 || updates.front().element_count() == 0) {
    return CheckIndices(addressing, first.shape(), context);
  }

  ASSIGN_OR_RETURN(const std::vector<Tensor>& copies, Rearranged(updates, addressing, context));
  ScatterCall call{targets,    copies.empty() ? updates : copies,
                   addressing, rule.exclude_self,
                   init_value, context};
  const auto run = [&] {
    if (function) return ScatterWithFunction(call, *function);
    if (reducer && (reducer->widens() || reducer->is_mean() || init_value)) {
      return ScatterThroughAccumulators(call, *reducer);
    }
    return ScatterDirectly(call, reducer ? &*reducer : nullptr);
  };
  // Clipping windows at the table's edge breaks up the runs, so it is done only if some window
  // needs it. A dry run cannot know that, and plans memory for both cases.
  if (MayClip(addressing) && context.dry_run) {
    RETURN_IF_ERROR(run());
    call.clips = true;
  } else if (MayClip(addressing)) {
    ASSIGN_OR_RETURN(call.clips, AnyIndexOutside(addressing, first.shape(), context));
  }
  return run();
}

}  // namespace tensorops
