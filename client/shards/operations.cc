#include "client/shards/operations.h"

#include <optional>

#include "client/shards/bags.h"
#include "client/shards/indexed.h"
#include "client/shards/routing.h"
#include "core/engines/compact/compact.h"
#include "core/engines/copy/copy.h"
#include "core/ops/dimension_numbers.h"
#include "core/ops/indexed.h"

namespace tensorops::shards {
namespace {

// Returns a tensor of the view's type with no buffer, for the core's functions that read only a
// layout.
Tensor LayoutOnlyTensor(const View& view) { return {view.type(), nullptr}; }

Box BoxAt(const Dims& offsets, const Dims& sizes) {
  return {offsets, sizes, Dims(sizes.size(), 1)};
}

// Returns the box with its dynamic lists read from their tensors, and with default strides written
// out.
absl::StatusOr<Box> FixedBox(const Box& box, Values& values) {
  Box fixed{box.offsets, box.sizes, box.strides};
  fixed.drop_dims = box.drop_dims;
  for (const auto& [name, list] : {std::pair(&box.dynamic_offsets, &fixed.offsets),
                                   std::pair(&box.dynamic_sizes, &fixed.sizes),
                                   std::pair(&box.dynamic_strides, &fixed.strides)}) {
    if (name->empty()) continue;
    ASSIGN_OR_RETURN(Tensor entries, values.TensorOf(*name));
    ASSIGN_OR_RETURN(entries, FlatIndices(entries, values.context()));
    list->assign(entries.span<int64_t>().begin(), entries.span<int64_t>().end());
  }
  if (fixed.strides.empty()) fixed.strides.assign(fixed.sizes.size(), 1);
  return fixed;
}

bool IsDynamic(const Box& box) {
  return !box.dynamic_offsets.empty() || !box.dynamic_sizes.empty() || !box.dynamic_strides.empty();
}

// Returns the box of a window at `start_indices`, or nothing if it is outside and the rule fills
// it.
absl::StatusOr<std::optional<Box>> WindowAt(const Name& start_indices, const Dims& sizes,
                                            const IndexRule& rule, const View& view,
                                            Values& values) {
  const Context& context = values.context();
  const Layout table = LayoutOnlyTensor(view).layout();
  ASSIGN_OR_RETURN(const Tensor starts, values.TensorOf(start_indices));
  const Addressing addressing = AtStart(starts, sizes, rule);
  if (rule.out_of_bounds == OutOfBounds::kFill) {
    ASSIGN_OR_RETURN(const bool outside, AnyIndexOutside(addressing, table.shape, context));
    if (outside) return std::nullopt;
  }
  ASSIGN_OR_RETURN(const Layout window, LocateWindow(addressing, table, context));
  Dims offsets;
  for (int d = 0; d < table.rank(); ++d) {
    offsets.push_back(window.offset / table.strides[d] % table.shape[d]);
  }
  return BoxAt(offsets, sizes);
}

absl::StatusOr<ShardedRead> SplitBag(const Bag& op, const View& view, const std::string& prefix,
                                     Values& values) {
  Bags bags{.rule = op.index_rule};
  ASSIGN_OR_RETURN(bags.indices, values.TensorOf(op.indices));
  ASSIGN_OR_RETURN(bags.offsets, values.TensorOf(op.offsets));
  ASSIGN_OR_RETURN(bags.weights, values.TensorOf(op.weights));
  ASSIGN_OR_RETURN(bags.fill_value, values.TensorOf(op.fill_value));
  // Run the engine on a table with rows of width 0: it then checks the indices and the offsets, and
  // does nothing else.
  const TensorType type = view.type();
  const Context& context = values.context();
  ASSIGN_OR_RETURN(const Tensor rows,
                   Tensor::Allocate({type.dtype, {type.shape[0], 0}}, *context.allocator));
  ASSIGN_OR_RETURN(const Reducer reducer, ReducerForReduction(op.combiner, type.dtype));
  RETURN_IF_ERROR(ReduceBags(rows, bags, reducer, context).status());
  return SplitBags(view, bags, op.combiner, prefix, context);
}

absl::StatusOr<ShardStepsList> SplitScatterOp(const Scatter& op, Values& values) {
  std::vector<View> tables;
  std::vector<Tensor> updates;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    tables.push_back(values.ViewOf(op.inputs[i])->AtLeast1D());
    ASSIGN_OR_RETURN(updates.emplace_back(), values.TensorOf(op.updates[i]));
  }
  ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op.scatter_indices));
  return SplitScatter(tables, AddressingOf(op, indices, updates[0].shape()), updates,
                      op.update_rule, values.context());
}

absl::StatusOr<ShardStepsList> SplitBoxUpdate(const Step& step, const View& view, Values& values) {
  if (const auto* op = std::get_if<UpdateSlice>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor update, values.TensorOf(op->update));
    return UpdateView(view.Narrowed(BoxAt(op->start_indices, update.shape())), update, {});
  }
  if (const auto* op = std::get_if<DynamicUpdateSlice>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor update, values.TensorOf(op->update));
    ASSIGN_OR_RETURN(const std::optional<Box> box,
                     WindowAt(op->start_indices, update.shape(), op->index_rule, view, values));
    return box ? UpdateView(view.Narrowed(*box), update, {}) : ShardStepsList();
  }
  const auto& op = std::get<UpdateSubview>(step.operation);
  ASSIGN_OR_RETURN(const Box box, FixedBox(op.box, values));
  if (IsDynamic(op.box)) {
    RETURN_IF_ERROR(
        values.Check({UpdateSubview{op.operand, box, op.update, op.update_rule}, step.results}));
  }
  ASSIGN_OR_RETURN(const Tensor update, values.TensorOf(op.update));
  return UpdateView(view.Narrowed(box), update, op.update_rule);
}

}  // namespace

absl::StatusOr<std::variant<View, Tensor>> SplitViewStep(const Step& step, const View& view,
                                                         Values& values) {
  if (const auto* op = std::get_if<Slice>(&step.operation)) {
    Box box = BoxAt(op->start_indices, op->limit_indices);
    if (!op->strides.empty()) box.strides = op->strides;
    for (size_t d = 0; d < box.sizes.size(); ++d) {
      box.sizes[d] = CeilDiv(op->limit_indices[d] - box.offsets[d], box.strides[d]);
    }
    return view.Narrowed(box);
  }
  if (const auto* op = std::get_if<Subview>(&step.operation)) {
    ASSIGN_OR_RETURN(const Box box, FixedBox(op->box, values));
    if (IsDynamic(op->box))
      RETURN_IF_ERROR(values.Check({Subview{op->operand, box}, step.results}));
    return view.Narrowed(box);
  }
  const auto* op = std::get_if<DynamicSlice>(&step.operation);
  if (op == nullptr) return view;
  ASSIGN_OR_RETURN(const std::optional<Box> box,
                   WindowAt(op->start_indices, op->slice_sizes, op->index_rule, view, values));
  if (box) return view.Narrowed(*box);
  const Context& context = values.context();
  ASSIGN_OR_RETURN(const Tensor fill_value, values.TensorOf(op->fill_value));
  ASSIGN_OR_RETURN(Tensor filled,
                   Tensor::Allocate({view.type().dtype, op->slice_sizes}, *context.allocator));
  RETURN_IF_ERROR(FillWith(filled, fill_value, context));
  return filled;
}

absl::StatusOr<ShardedRead> SplitReadStep(const Step& step, const View& view,
                                          const std::string& prefix, Values& values) {
  const View rows = view.AtLeast1D();
  const auto split = [&](const absl::StatusOr<Addressing>& addressing,
                         const Name& fill_value) -> absl::StatusOr<ShardedRead> {
    RETURN_IF_ERROR(addressing.status());
    ASSIGN_OR_RETURN(const Tensor fill, values.TensorOf(fill_value));
    return SplitGather(rows, *addressing, fill, prefix, values.context());
  };
  if (const auto* op = std::get_if<Take>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op->indices));
    return split(AlongAxis(LayoutOnlyTensor(view).layout(), indices, op->axis, op->index_rule),
                 op->fill_value);
  }
  if (const auto* op = std::get_if<Gather>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op->start_indices));
    return split(AddressingOf(*op, indices), op->fill_value);
  }
  if (const auto* op = std::get_if<DenseGather>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor index, values.TensorOf(op->index));
    return split(AlongDim(LayoutOnlyTensor(view), index, op->dim, op->index_rule), op->fill_value);
  }
  if (const auto* op = std::get_if<LinearGather>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op->indices));
    return split(AtPositions("indices", indices, op->index_rule), op->fill_value);
  }
  if (const auto* op = std::get_if<FilterByMask>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor mask, values.TensorOf(op->mask));
    const Dims shape = view.type().shape;
    const auto axis = static_cast<int>(op->axis < 0 ? op->axis + std::ssize(shape) : op->axis);
    return split(AtNonZeros(shape, mask, axis, values.context()), {});
  }
  return SplitBag(std::get<Bag>(step.operation), view, prefix, values);
}

absl::StatusOr<ShardStepsList> SplitUpdateStep(const Step& step, const View& view, Values& values) {
  const View rows = view.AtLeast1D();
  const auto split = [&](const absl::StatusOr<Addressing>& addressing, const Tensor& updates,
                         const UpdateRule& rule) -> absl::StatusOr<ShardStepsList> {
    RETURN_IF_ERROR(addressing.status());
    return SplitScatter({rows}, *addressing, {updates}, rule, values.context());
  };
  if (const auto* op = std::get_if<Put>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op->indices));
    ASSIGN_OR_RETURN(const Tensor updates, values.TensorOf(op->updates));
    return split(AlongAxis(LayoutOnlyTensor(view).layout(), indices, op->axis, op->index_rule),
                 updates, op->update_rule);
  }
  if (const auto* op = std::get_if<Scatter>(&step.operation)) return SplitScatterOp(*op, values);
  if (const auto* op = std::get_if<DenseScatter>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor index, values.TensorOf(op->index));
    ASSIGN_OR_RETURN(const Tensor source, values.TensorOf(op->src));
    Layout used = source.layout();
    used.shape = index.shape();
    return split(AlongDim(LayoutOnlyTensor(view), index, op->dim, op->index_rule),
                 source.View(used), op->update_rule);
  }
  if (const auto* op = std::get_if<LinearScatter>(&step.operation)) {
    ASSIGN_OR_RETURN(const Tensor indices, values.TensorOf(op->indices));
    ASSIGN_OR_RETURN(const Tensor updates, values.TensorOf(op->updates));
    return split(AtPositions("indices", indices, op->index_rule), updates, op->update_rule);
  }
  return SplitBoxUpdate(step, view, values);
}

}  // namespace tensorops::shards
