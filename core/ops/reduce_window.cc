// StableHLO's reduce_window.
#include "core/engines/window/window_reduce.h"
#include "core/engines/window/window_scan.h"
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/windowed.h"

namespace tensorops {

absl::Status ReduceWindow::Apply(Frame& frame) const {
  const auto sources = frame[inputs];
  auto inits = frame[init_values];
  if (inits.empty() && !computation) inits.resize(sources.size());
  REQUIRE(!sources.empty() && inits.size() == sources.size(), "there are ", sources.size(),
          " inputs and ", init_values.size(),
          " init_values, but there must be equally many, and at least one", Cite(1));
  RETURN_IF_ERROR(CheckSameShape("inputs", sources, 2));
  absl::InlinedVector<Dtype, 8> dtypes;
  for (size_t i = 0; i < sources.size(); ++i) {
    dtypes.push_back(sources[i].dtype());
    RETURN_IF_ERROR(CheckScalar(absl::StrCat("init_values[", i, "]"), inits[i], dtypes[i], 3));
  }
  ASSIGN_OR_RETURN(const Window window,
                   CheckedWindow({window_dimensions, window_strides, base_dilations,
                                  window_dilations, padding_low, padding_high},
                                 sources[0].shape(), 12));
  if (!computation) {
    for (size_t i = 0; i < sources.size(); ++i) {
      ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(combiner, dtypes[i]));
      RETURN_IF_ERROR(
          frame.Return(ReduceWindows(sources[i], window, reducer, inits[i], frame.context())));
    }
    return absl::OkStatus();
  }
  REQUIRE(combiner == Combiner::kDefault,
          "a computation goes in place of combiner, but combiner is set too");
  const absl::StatusOr<Function> function = Function::Compile(*computation, dtypes);
  RETURN_IF_ERROR(WithCitation(function.status(), 13));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   FoldWindows(sources, inits, window, *function, frame.context()));
  for (const Tensor& result : results) RETURN_IF_ERROR(frame.Return(result));
  return absl::OkStatus();
}

}  // namespace tensorops
