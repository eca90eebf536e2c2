// Writes through the view that subview would give.
#include "core/ops/checks.h"
#include "core/ops/frame.h"
#include "core/ops/indexed.h"
#include "core/ops/view_box.h"

namespace tensorops {

absl::Status UpdateSubview::Apply(Frame& frame) const {
  RETURN_IF_ERROR(CheckDtype("update", frame[update], frame[operand].dtype()));
  ASSIGN_OR_RETURN(const Value view, ViewOf(frame[operand], box, frame));
  if (!view.tensor || !view.strides_are_known) frame.MemoryDependsOnData();
  if (!view.tensor) return absl::OkStatus();
  const Destination target = frame.destination().View(view.tensor.layout());
  const bool replaces =
      update_rule.combiner == Combiner::kDefault || update_rule.combiner == Combiner::kReplace;
  if (replaces && !update_rule.computation) {
    ASSIGN_OR_RETURN(const Tensor source, Broadcast("update", frame[update], view.tensor.shape()));
    return target.Assign(source, frame.context());
  }
  return CheckAndScatter(target, "update", frame[update], Addressing::OfWindow(view.tensor.shape()),
                         update_rule, frame.context());
}

}  // namespace tensorops
