// The operations that reduce windows or dimensions.
#include <map>

#include "tests/reference/combine.h"
#include "tests/reference/operations.h"

namespace tensorops::reference {
namespace {

ReduceWindow WithDefaults(ReduceWindow op) {
  const int64_t rank = std::ssize(op.window_dimensions);
  for (Dims* list : {&op.window_strides, &op.base_dilations, &op.window_dilations}) {
    *list = OrDefault(*list, rank, 1);
  }
  for (Dims* list : {&op.padding_low, &op.padding_high}) *list = OrDefault(*list, rank, 0);
  return op;
}

// The input indices under one window, in row-major order, without padding and holes.
std::vector<Dims> WindowAt(const Dims& result_index, const ReduceWindow& op, const Dims& shape) {
  std::vector<Dims> indices;
  for (Dims index : IndexSpace(op.window_dimensions)) {
    bool hole = false;
    for (size_t d = 0; d < index.size(); ++d) {
      const int64_t dilated = result_index[d] * op.window_strides[d] +
                              index[d] * op.window_dilations[d] - op.padding_low[d];
      hole |= dilated % op.base_dilations[d] != 0;
      index[d] = dilated / op.base_dilations[d];
    }
    if (!hole && InBounds(index, shape)) indices.push_back(index);
  }
  return indices;
}

Opcode ComparisonOf(Select select) {
  static const std::map<Select, Opcode> kComparisons = {{Select::kGe, Opcode::kGreaterEqual},
                                                        {Select::kGt, Opcode::kGreater},
                                                        {Select::kLe, Opcode::kLessEqual},
                                                        {Select::kLt, Opcode::kLess}};
  return kComparisons.at(select);
}

Scalars ReduceOneWindow(const ReduceWindow& op, const std::vector<Dims>& window,
                        const Values& values) {
  Scalars results;
  if (op.computation) {
    for (const Name& name : op.init_values) results.push_back(ScalarNamed(name, values).value());
    for (const Dims& index : window) {
      Scalars elements;
      for (const Name& name : op.inputs) elements.push_back(values.at(name)[index]);
      results = Call(*op.computation, results, elements);
    }
    return results;
  }
  for (size_t n = 0; n < op.inputs.size(); ++n) {
    const Array& input = values.at(op.inputs[n]);
    Scalars elements;
    for (const Dims& index : window) elements.push_back(input[index]);
    const Name init_value = op.init_values.empty() ? "" : op.init_values[n];
    results.push_back(
        Reduction(op.combiner, input.dtype, ScalarNamed(init_value, values), elements));
  }
  return results;
}

}  // namespace

Dims NumWindows(const ReduceWindow& op, const Dims& shape) {
  const ReduceWindow full = WithDefaults(op);
  Dims num_windows;
  for (size_t d = 0; d < shape.size(); ++d) {
    const int64_t dilated_input = shape[d] == 0 ? 0 : (shape[d] - 1) * full.base_dilations[d] + 1;
    const int64_t padded_input = full.padding_low[d] + dilated_input + full.padding_high[d];
    const int64_t dilated_window = (full.window_dimensions[d] - 1) * full.window_dilations[d] + 1;
    const bool is_empty_window = padded_input == 0 || dilated_window > padded_input;
    num_windows.push_back(
        is_empty_window ? 0 : (padded_input - dilated_window) / full.window_strides[d] + 1);
  }
  return num_windows;
}

Results Evaluate(const ReduceWindow& op, const Values& values) {
  const ReduceWindow full = WithDefaults(op);
  const Dims& shape = values.at(op.inputs[0]).shape;
  std::vector<Array> results;
  for (const Name& name : op.inputs)
    results.push_back({values.at(name).dtype, NumWindows(op, shape)});
  for (const Dims& result_index : IndexSpace(results[0].shape)) {
    const Scalars reduced = ReduceOneWindow(op, WindowAt(result_index, full, shape), values);
    for (size_t n = 0; n < results.size(); ++n) results[n].values.push_back(reduced[n]);
  }
  return results;
}

Results Evaluate(const SelectAndScatter& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Array& source = values.at(op.source);
  const ReduceWindow windows = WithDefaults({.window_dimensions = op.window_dimensions,
                                             .window_strides = op.window_strides,
                                             .padding_low = op.padding_low,
                                             .padding_high = op.padding_high});
  std::vector<Scalars> source_values(operand.values.size());
  for (const Dims& source_index : IndexSpace(source.shape)) {
    const std::vector<Dims> window = WindowAt(source_index, windows, operand.shape);
    if (window.empty()) continue;
    size_t current = 0;
    for (size_t next = 1; next < window.size(); ++next) {
      const Scalar keep =
          Compute(ComparisonOf(op.select), operand[window[current]], operand[window[next]]);
      if (!IsNonZero(keep)) current = next;
    }
    source_values[PositionOf(window[current], operand.shape)].push_back(source[source_index]);
  }
  // select_and_scatter takes a mean as a scatter does, so its sum starts from -0 and not from +0.
  const auto reduce = op.combiner == Combiner::kMean ? Fold : Reduction;
  Array result{operand.dtype, operand.shape};
  for (const Scalars& list : source_values) {
    result.values.push_back(
        reduce(op.combiner, operand.dtype, ScalarNamed(op.init_value, values), list));
  }
  return One(result);
}

Results Evaluate(const Reduce& op, const Values& values) {
  const Array operand = op.computation
                            ? Evaluate(Map{{op.operand}, op.computation}, values).value().at(0)
                            : values.at(op.operand);
  const Dims kept_dims = Axes(operand.rank(), op.dimensions);
  const Dims shape = Pick(operand.shape, kept_dims);
  std::vector<Scalars> input_slices(ElementCount(shape));
  for (const Dims& index : IndexSpace(operand.shape)) {
    input_slices[PositionOf(Pick(index, kept_dims), shape)].push_back(operand[index]);
  }
  Array result{operand.dtype, shape};
  for (const Scalars& slice : input_slices) {
    result.values.push_back(
        Reduction(op.combiner, operand.dtype, ScalarNamed(op.init_value, values), slice));
  }
  return One(result);
}

}  // namespace tensorops::reference
