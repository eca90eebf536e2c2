// The operations that move or select elements without indices.
#include <algorithm>

#include "tests/reference/operations.h"

namespace tensorops::reference {
namespace {

Dims ListOrTensor(const Dims& list, const Name& name, const Values& values) {
  if (name.empty()) return list;
  Dims read;
  for (const Scalar& value : values.at(name).values) {
    read.push_back(static_cast<int64_t>(value.integer));
  }
  return read;
}

}  // namespace

View ViewOf(const Box& box, const Values& values) {
  const Dims offsets = ListOrTensor(box.offsets, box.dynamic_offsets, values);
  const Dims sizes = ListOrTensor(box.sizes, box.dynamic_sizes, values);
  const int64_t rank = std::ssize(sizes);
  const Dims strides = OrDefault(ListOrTensor(box.strides, box.dynamic_strides, values), rank, 1);
  View view{Pick(sizes, Axes(rank, box.drop_dims)), IndexSpace(sizes)};
  for (Dims& index : view.operand_indices) {
    for (int64_t d = 0; d < rank; ++d) index[d] = offsets[d] + index[d] * strides[d];
  }
  return view;
}

Results Evaluate(const Subview& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const View view = ViewOf(op.box, values);
  Array result{operand.dtype, view.shape};
  for (const Dims& index : view.operand_indices) result.values.push_back(operand[index]);
  return One(result);
}

Results Evaluate(const Slice& op, const Values& values) {
  const int64_t rank = values.at(op.operand).rank();
  Box box{.offsets = op.start_indices, .strides = OrDefault(op.strides, rank, 1)};
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t length = op.limit_indices[d] - op.start_indices[d];
    box.sizes.push_back(length == 0 ? 0 : (length - 1) / box.strides[d] + 1);
  }
  return Evaluate(Subview{op.operand, box}, values);
}

Results Evaluate(const Pad& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Dims low = OrDefault(op.edge_padding_low, operand.rank(), 0);
  const Dims high = OrDefault(op.edge_padding_high, operand.rank(), 0);
  const Dims interior = OrDefault(op.interior_padding, operand.rank(), 0);
  Dims shape = operand.shape;
  for (int64_t d = 0; d < operand.rank(); ++d) {
    shape[d] += low[d] + std::max<int64_t>(shape[d] - 1, 0) * interior[d] + high[d];
  }
  Array result =
      Array::Filled(shape, ScalarNamed(op.padding_value, values).value_or(Zero(operand.dtype)));
  for (const Dims& operand_index : IndexSpace(operand.shape)) {
    Dims result_index = low;
    for (size_t d = 0; d < low.size(); ++d) result_index[d] += operand_index[d] * (interior[d] + 1);
    if (InBounds(result_index, shape)) result[result_index] = operand[operand_index];
  }
  return One(result);
}

Results Evaluate(const FilterByMask& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Array& mask = values.at(op.mask);
  const int64_t axis = FromStart(op.axis, operand.rank());
  const int64_t end = axis + mask.rank();
  const int64_t kept = std::ranges::count_if(mask.values, IsNonZero);
  Array result{operand.dtype,
               Concatenate(Part(operand.shape, 0, axis), {kept}, Part(operand.shape, end))};
  for (const Dims& index : IndexSpace(operand.shape)) {
    if (IsNonZero(mask[Part(index, axis, end)])) result.values.push_back(operand[index]);
  }
  return One(result);
}

Results Evaluate(const DenseToSparse& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  Array indices{Dtype::kI64, {0, operand.rank()}};
  Array non_zeros{operand.dtype, {0}};
  for (const Dims& index : IndexSpace(operand.shape)) {
    if (!IsNonZero(operand[index])) continue;
    for (const int64_t i : index) indices.values.push_back(FromInteger(Dtype::kI64, i));
    non_zeros.values.push_back(operand[index]);
    indices.shape[0] = ++non_zeros.shape[0];
  }
  return std::vector<Array>{indices, non_zeros};
}

Results Evaluate(const Fill& op, const Values& values) {
  const std::optional<Scalar> value = ScalarNamed(op.value, values);
  return One(Array::Filled(op.shape, value ? *value : Zero(op.dtype.value())));
}

Results Evaluate(const Copy& op, const Values& values) { return One(values.at(op.operand)); }

Results Evaluate(const Reshape& op, const Values& values) {
  Array result = values.at(op.operand);
  result.shape = op.shape;
  for (int64_t& size : result.shape) {
    if (size == -1) size = std::ssize(result.values) / -ElementCount(op.shape);
  }
  return One(result);
}

Results Evaluate(const Transpose& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  Array result = Array::Filled(Pick(operand.shape, op.permutation), Zero(operand.dtype));
  for (const Dims& operand_index : IndexSpace(operand.shape)) {
    result[Pick(operand_index, op.permutation)] = operand[operand_index];
  }
  return One(result);
}

Results Evaluate(const Convert& op, const Values& values) {
  Array result = values.at(op.operand);
  result.dtype = op.dtype.value();
  for (Scalar& value : result.values) value = ConvertTo(result.dtype, value);
  return One(result);
}

}  // namespace tensorops::reference
