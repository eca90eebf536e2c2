// Generators for the operations that take no indices: views, windows, masks, maps and so on.
#include <algorithm>
#include <cstdlib>

#include "tests/core/support/random_operations.h"
#include "tests/core/support/random_rules.h"
#include "tests/reference/operations.h"

namespace tensorops::testing {
namespace {

using reference::Axes;

// Sometimes empties a list that holds only its default.
void MaybeOmit(Draw& draw, Dims& list, int64_t fallback) {
  if (list == Dims(list.size(), fallback) && draw.OneIn(2)) list.clear();
}

// Sometimes passes a list as a tensor instead.
void MaybeMakeDynamic(CaseBuilder& builder, Dims& list, Name& name) {
  if (list.empty() || !builder.OneIn(4)) return;
  Array array{builder.Among({Dtype::kI32, Dtype::kI64}), {std::ssize(list)}};
  for (const int64_t value : list)
    array.values.push_back(reference::FromInteger(array.dtype, value));
  name = builder.Input(array);
  list.clear();
}

// A box inside `shape`, and the shape of its view.
std::pair<Box, Dims> RandomView(CaseBuilder& builder, const Dims& shape) {
  Box box;
  for (const int64_t extent : shape) {
    const int64_t stride = builder.Among({1, 1, 1, 1, 2, 3, 7, -1, -2});
    const int64_t size = builder.SizeUpTo(CeilDiv(extent, std::abs(stride)));
    const int64_t span = size == 0 ? 0 : (size - 1) * std::abs(stride) + 1;
    if (size == 1 && builder.OneIn(2)) box.drop_dims.push_back(std::ssize(box.sizes));
    const int64_t lowest = builder.Int(0, extent - span);
    box.offsets.push_back(stride < 0 && size > 0 ? lowest + span - 1 : lowest);
    box.sizes.push_back(size);
    box.strides.push_back(stride);
  }
  const Dims view_shape = reference::Pick(box.sizes, Axes(std::ssize(shape), box.drop_dims));
  MaybeOmit(builder, box.strides, 1);
  MaybeMakeDynamic(builder, box.offsets, box.dynamic_offsets);
  MaybeMakeDynamic(builder, box.sizes, box.dynamic_sizes);
  MaybeMakeDynamic(builder, box.strides, box.dynamic_strides);
  return {box, view_shape};
}

ReduceWindow AnyWindows(CaseBuilder& builder, const Dims& shape, bool dilated) {
  ReduceWindow op;
  const bool padded = builder.OneIn(2);
  for (const int64_t size : shape) {
    const int64_t window = builder.OneIn(3) ? builder.Int(1, std::clamp<int64_t>(size, 1, 400))
                                            : std::min(builder.Int(1, 3), size + 1);
    const auto padding = [&] {
      return padded ? builder.Among<int64_t>({0, 0, 1, -1, window / 2, window - 1, window + 1}) : 0;
    };
    const auto dilation = [&] { return dilated ? builder.Among({1, 1, 2, 3, 4}) : 1; };
    op.window_dimensions.push_back(window);
    op.window_strides.push_back(builder.Among<int64_t>({1, 1, 1, 2, 3, window}));
    op.base_dilations.push_back(dilation());
    op.window_dilations.push_back(dilation());
    op.padding_low.push_back(padding());
    op.padding_high.push_back(padding());
  }
  for (Dims* list : {&op.window_strides, &op.base_dilations, &op.window_dilations}) {
    MaybeOmit(builder, *list, 1);
  }
  for (Dims* list : {&op.padding_low, &op.padding_high}) MaybeOmit(builder, *list, 0);
  return op;
}

// Windows that the reference can afford, and that seldom give an empty result.
ReduceWindow RandomWindows(CaseBuilder& builder, const Dims& shape, bool dilated) {
  while (true) {
    ReduceWindow op = AnyWindows(builder, shape, dilated);
    const int64_t count = ElementCount(reference::NumWindows(op, shape));
    const int64_t work = std::max(count, int64_t{1}) * ElementCount(op.window_dimensions);
    if (work <= 16 * builder.budget() && (count > 0 || builder.OneIn(10))) return op;
  }
}

// Draws a combiner, and redraws the inputs so that its order matters by rounding at most. In a
// chain the inputs cannot change, so there floats get min or max.
Combiner SuitableReducer(CaseBuilder& builder, const Names& inputs) {
  const Dtypes dtypes = DtypesOf(builder, inputs);
  if (builder.chained() && std::ranges::any_of(dtypes, reference::IsInexact)) {
    return builder.Among({Combiner::kMin, Combiner::kMax});
  }
  const Combiner combiner = RandomReducer(builder, dtypes);
  for (const Name& name : inputs) builder.RedrawForCombiner(name, combiner);
  return combiner;
}

Operation DrawSlice(CaseBuilder& builder, const Name& operand) {
  Slice op{operand};
  for (const int64_t extent : builder[operand].shape) {
    const int64_t length = builder.SizeUpTo(extent);
    op.start_indices.push_back(builder.Int(0, extent - length));
    op.limit_indices.push_back(op.start_indices.back() + length);
    op.strides.push_back(builder.Among<int64_t>({1, 1, 1, 1, 1, 2, 2, 3, 4, INT64_MAX}));
  }
  MaybeOmit(builder, op.strides, 1);
  return op;
}

Operation DrawUpdateSlice(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  Dims sizes;
  Dims starts;
  for (const int64_t extent : shape) {
    sizes.push_back(builder.SizeUpTo(extent));
    starts.push_back(builder.Int(0, extent - sizes.back()));
  }
  return UpdateSlice{operand, builder.Operand(dtype, sizes), starts};
}

Operation DrawSubview(CaseBuilder& builder, const Name& operand) {
  return Subview{operand, RandomView(builder, builder[operand].shape).first};
}

Operation DrawUpdateSubview(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const auto [box, view_shape] = RandomView(builder, shape);
  return UpdateSubview{operand, box, builder.Operand(dtype, BroadcastableTo(builder, view_shape)),
                       RandomUpdateRule(builder, {dtype})};
}

Operation DrawPad(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  Pad op{operand, builder.OptionalScalar(dtype)};
  for (const int64_t size : shape) {
    const bool padded = builder.Int(1, std::ssize(shape)) <= 2;
    const int64_t interior = padded ? builder.Among({0, 0, 0, 1, 2}) : 0;
    const int64_t inner = size + std::max<int64_t>(size - 1, 0) * interior;
    const auto edge = [&] {
      return builder.OneIn(8) ? builder.Int(-inner - 2, 0) : builder.Int(-2, 4);
    };
    const int64_t low = padded ? edge() : 0;
    op.interior_padding.push_back(interior);
    op.edge_padding_low.push_back(low);
    op.edge_padding_high.push_back(padded ? std::max(edge(), -inner - low) : 0);
  }
  for (Dims* list : {&op.edge_padding_low, &op.edge_padding_high, &op.interior_padding}) {
    MaybeOmit(builder, *list, 0);
  }
  return op;
}

Operation DrawFilterByMask(CaseBuilder& builder, const Name& operand) {
  const Dims shape = builder[operand].shape;
  const int64_t axis = builder.From(Axes(std::ssize(shape)));
  const Dims covered = reference::Part(shape, axis, builder.Int(axis + 1, std::ssize(shape)));
  return FilterByMask{operand, builder.Operand(builder.Among({Dtype::kBool, Dtype::kU8}), covered),
                      MaybeNegativeAxis(builder, axis, std::ssize(shape))};
}

Operation DrawReduceWindow(CaseBuilder& builder, const Name& operand) {
  ReduceWindow op = RandomWindows(builder, builder[operand].shape, builder.OneIn(3));
  op.inputs = WithExtraInputs(builder, operand);
  const Dtypes dtypes = DtypesOf(builder, op.inputs);
  if (builder.OneIn(5)) {
    op.computation = RandomComputation(builder, dtypes);
  } else {
    op.combiner = SuitableReducer(builder, op.inputs);
    if (builder.OneIn(2)) return op;
  }
  for (const Dtype dtype : dtypes) {
    const ValueKind value_kind =
        op.computation ? ValueKind::kAny : builder.ValueKindFor(op.combiner, dtype);
    op.init_values.push_back(builder.Operand(dtype, {}, value_kind));
  }
  return op;
}

Operation DrawSelectAndScatter(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  const ReduceWindow windows = RandomWindows(builder, shape, false);
  return SelectAndScatter{operand,
                          builder.Operand(dtype, reference::NumWindows(windows, shape)),
                          builder.OptionalScalar(dtype),
                          windows.window_dimensions,
                          windows.window_strides,
                          windows.padding_low,
                          windows.padding_high,
                          builder.Among({Select::kGe, Select::kGt, Select::kLe, Select::kLt}),
                          RandomReducer(builder, {dtype})};
}

Operation DrawDenseToSparse(CaseBuilder& /*builder*/, const Name& operand) {
  return DenseToSparse{operand};
}

Operation DrawFill(CaseBuilder& builder, const Name& like) {
  const auto [dtype, shape] = builder[like].type();
  Fill op{builder.OptionalScalar(dtype), dtype, shape};
  if (!op.value.empty() && builder.OneIn(2)) op.dtype.reset();
  return op;
}

Operation DrawCopy(CaseBuilder& /*builder*/, const Name& operand) { return Copy{operand}; }

Operation DrawReshape(CaseBuilder& builder, const Name& operand) {
  int64_t left = std::ssize(builder[operand].values);
  Dims shape;
  while (left != 1 || builder.OneIn(3)) {
    const int64_t size = builder.OneIn(8) || shape.size() >= 6 ? left : builder.Int(1, 9);
    if (size != 0 && left % size != 0) continue;
    shape.push_back(size);
    left = size == 0 ? 1 : left / size;
  }
  if (!shape.empty() && ElementCount(shape) > 0 && builder.OneIn(3)) {
    shape[builder.From(Axes(std::ssize(shape)))] = -1;
  }
  return Reshape{operand, shape};
}

Operation DrawTranspose(CaseBuilder& builder, const Name& operand) {
  return Transpose{operand, builder.Shuffled(Axes(builder[operand].rank()))};
}

Operation DrawConvert(CaseBuilder& builder, const Name& operand) {
  return Convert{operand, builder.AnyDtype()};
}

Operation DrawReduce(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, shape] = builder[operand].type();
  Reduce op{operand, builder.Shuffled(builder.Subset(Axes(std::ssize(shape))))};
  Dtype result = dtype;
  if (builder.OneIn(3)) {
    result = builder.AnyDtype();
    op.computation = RandomMapComputation(builder, {dtype}, {result});
    // A sum or product of arbitrary floats could be anything, in another order.
    op.combiner = reference::IsInexact(result) ? builder.Among({Combiner::kMin, Combiner::kMax})
                                               : RandomReducer(builder, {result});
  } else {
    op.combiner = SuitableReducer(builder, {operand});
    if (KindOf(dtype) == DtypeKind::kFloat && builder.OneIn(3)) {
      result = Dtype::kF64;
      op.computation = Computation{{{"wide", Opcode::kConvert, {"x0"}, result}}, {"wide"}};
    }
  }
  op.init_value = builder.OptionalScalar(result, builder.ValueKindFor(op.combiner, result));
  return op;
}

// How many rows may be added to a tensor of this shape, within the budget.
int64_t RoomForRows(const CaseBuilder& builder, const Dims& shape) {
  const int64_t row = std::max<int64_t>(ElementCount(reference::Part(shape, 1)), 1);
  return std::clamp<int64_t>(2 * builder.budget() / row - shape[0], 0, 2 * shape[0] + 3);
}

Operation DrawAppend(CaseBuilder& builder, const Name& operand) {
  auto [dtype, shape] = builder[operand].type();
  const int64_t room = RoomForRows(builder, shape);
  if (shape[0] <= room && builder.OneIn(8)) return Append{operand, operand};
  shape[0] = builder.Int(0, room);
  return Append{operand, builder.Operand(dtype, shape)};
}

Operation DrawResize(CaseBuilder& builder, const Name& operand) {
  const Dims& shape = builder[operand].shape;
  return Resize{operand,
                shape[0] + (builder.OneIn(2) ? builder.Int(-shape[0], 0)
                                             : builder.Int(0, RoomForRows(builder, shape)))};
}

// Result r often has the dtype of operand r, so that it can be written over that operand.
Operation DrawMap(CaseBuilder& builder, const Name& operand) {
  const auto [dtype, own_shape] = builder[operand].type();
  Dims shape = own_shape;
  if (builder.OneIn(6)) {
    std::ranges::replace(shape, 1, ElementCount(shape) < builder.budget() / 8 ? 2 : 1);
    if (builder.OneIn(2)) shape.insert(shape.begin(), builder.Int(0, 3));
  }
  Names operands = WithExtraInputs(builder, operand);
  for (int more = builder.Among({0, 1, 1, 2, 3}); more > 0; --more) {
    const Dims other_shape = builder.OneIn(5) ? Dims() : BroadcastableTo(builder, shape);
    const Dtype other_dtype = builder.OneIn(3) ? builder.AnyDtype() : dtype;
    const Name other =
        builder.OneIn(8) ? builder.From(operands) : builder.Operand(other_dtype, other_shape);
    operands.insert(operands.begin() + (builder.OneIn(4) ? 0 : std::ssize(operands)), other);
  }
  const Dtypes dtypes = DtypesOf(builder, operands);
  Dtypes results(builder.Among({1, 1, 1, 2, 3}));
  for (size_t r = 0; r < results.size(); ++r) {
    results[r] = r < dtypes.size() && !builder.OneIn(6) ? dtypes[r] : builder.AnyDtype();
  }
  return Map{operands, RandomMapComputation(builder, dtypes, results)};
}

}  // namespace

std::vector<Generator> StridedGenerators() {
  return {{"slice", DrawSlice},
          {"update_slice", DrawUpdateSlice, 0, true},
          {"subview", DrawSubview},
          {"update_subview", DrawUpdateSubview, 0, true},
          {"pad", DrawPad},
          {"filter_by_mask", DrawFilterByMask, 1},
          {"reduce_window", DrawReduceWindow},
          {"select_and_scatter", DrawSelectAndScatter},
          {"dense_to_sparse", DrawDenseToSparse},
          {"fill", DrawFill},
          {"copy", DrawCopy},
          {"reshape", DrawReshape},
          {"transpose", DrawTranspose},
          {"convert", DrawConvert},
          {"reduce", DrawReduce},
          {"map", DrawMap, 0, true},
          {"append", DrawAppend, 1, true},
          {"resize", DrawResize, 1, true}};
}

}  // namespace tensorops::testing
