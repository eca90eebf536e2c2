// The operations that read at indices.
#include "tests/reference/combine.h"
#include "tests/reference/operations.h"
#include "tests/reference/placement.h"

namespace tensorops::reference {
namespace {

// A result that holds the fill value wherever nothing is read.
Array FilledResult(const Dims& shape, const Array& operand, const Name& fill_value,
                   const Values& values) {
  return Array::Filled(shape, ScalarNamed(fill_value, values).value_or(Zero(operand.dtype)));
}

Results TakeFrom(const Array& operand, const Take& op, const Values& values) {
  const Array& indices = values.at(op.indices);
  const int64_t axis = FromStart(op.axis, operand.rank());
  const Dims before = Part(operand.shape, 0, axis);
  const Dims after = Part(operand.shape, axis + 1);
  Array result =
      FilledResult(Concatenate(before, indices.shape, after), operand, op.fill_value, values);
  for (const Dims& j : IndexSpace(indices.shape)) {
    const Placement placement = Place(indices[j], operand.shape[axis], op.index_rule);
    if (placement.fails) return std::nullopt;
    const std::optional<Dims> row = placement.At({0});
    if (!row) continue;
    for (const Dims& i : IndexSpace(before)) {
      for (const Dims& k : IndexSpace(after)) {
        result[Concatenate(i, j, k)] = operand[Concatenate(i, *row, k)];
      }
    }
  }
  return One(result);
}

// Where each bag starts among the indices, and then where the last one ends.
Start BagEdges(const Bag& op, const Values& values) {
  const Array& indices = values.at(op.indices);
  Start edges;
  if (op.offsets.empty()) {
    for (int64_t bag = 0; bag < indices.shape[0]; ++bag) edges.push_back(bag * indices.shape[1]);
  } else {
    edges = StartOf(values.at(op.offsets));
  }
  edges.push_back(std::ssize(indices.values));
  return edges;
}

// The product, as the combiner's accumulator holds it.
Scalar Weighted(const Scalar& value, const Scalar& weight, Combiner combiner) {
  const Dtype accumulator = AccumulatorOf(combiner, value.dtype);
  return Compute(Opcode::kMultiply, ConvertTo(accumulator, value), ConvertTo(accumulator, weight));
}

}  // namespace

Results Evaluate(const Gather& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Array& start_indices = values.at(op.start_indices);
  const DimensionNumbers numbers{op.start_index_map, op.operand_batching_dims,
                                 op.start_indices_batching_dims, op.index_vector_dim};
  const Dims kept_dims =
      Axes(operand.rank(), Concatenate(op.collapsed_slice_dims, op.operand_batching_dims));
  const Dims zeros(operand.rank() - kept_dims.size(), 0);
  const Dims batch_dim_sizes = BatchSizes(start_indices, op.index_vector_dim);
  const Dims offset_dim_sizes = Pick(op.slice_sizes, kept_dims);

  Array result = FilledResult(Interleave(batch_dim_sizes, offset_dim_sizes, op.offset_dims),
                              operand, op.fill_value, values);
  for (const Dims& batch_index : IndexSpace(batch_dim_sizes)) {
    const Placement placement =
        Place(FullStartIndex(numbers, start_indices, batch_index, operand.rank()), op.slice_sizes,
              operand.shape, op.index_rule);
    if (placement.fails) return std::nullopt;
    for (const Dims& offset_index : IndexSpace(offset_dim_sizes)) {
      if (const auto operand_index = placement.At(Interleave(zeros, offset_index, kept_dims))) {
        result[Interleave(batch_index, offset_index, op.offset_dims)] = operand[*operand_index];
      }
    }
  }
  return One(result);
}

Results Evaluate(const DenseGather& op, const Values& values) {
  const Array& input = values.at(op.input);
  const Array& index = values.at(op.index);
  const int64_t dim = FromStart(op.dim, input.rank());
  Array result = FilledResult(index.shape, input, op.fill_value, values);
  for (const Dims& position : IndexSpace(index.shape)) {
    const Placement placement = Place(index[position], input.shape[dim], op.index_rule);
    if (placement.fails) return std::nullopt;
    if (const auto i = placement.At({0})) {
      result[position] = input[Concatenate(Part(position, 0, dim), *i, Part(position, dim + 1))];
    }
  }
  return One(result);
}

Results Evaluate(const Take& op, const Values& values) {
  return TakeFrom(values.at(op.operand), op, values);
}

Results Evaluate(const LinearGather& op, const Values& values) {
  Array flat = values.at(op.operand);
  flat.shape = {std::ssize(flat.values)};
  return TakeFrom(flat,
                  {.indices = op.indices, .index_rule = op.index_rule, .fill_value = op.fill_value},
                  values);
}

Results Evaluate(const Bag& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Array& indices = values.at(op.indices);
  const Scalar fill_value = ScalarNamed(op.fill_value, values).value_or(Zero(operand.dtype));
  const Start edges = BagEdges(op, values);
  const Dims row_shape = Part(operand.shape, 1);

  std::vector<std::optional<Dims>> rows;
  for (const Scalar& index : indices.values) {
    const Placement placement = Place(index, operand.shape[0], op.index_rule);
    if (placement.fails) return std::nullopt;
    rows.push_back(placement.At({0}));
  }
  Array result =
      Array::Filled(Concatenate({std::ssize(edges) - 1}, row_shape), Zero(operand.dtype));
  for (const Dims& index : IndexSpace(result.shape)) {
    Scalars members;
    for (auto i = static_cast<int64_t>(edges[index[0]]); i < edges[index[0] + 1]; ++i) {
      if (!rows[i] && op.index_rule.out_of_bounds == OutOfBounds::kDrop) continue;
      Scalar member = rows[i] ? operand[Concatenate(*rows[i], Part(index, 1))] : fill_value;
      if (!op.weights.empty())
        member = Weighted(member, values.at(op.weights).values[i], op.combiner);
      members.push_back(member);
    }
    if (!members.empty()) result[index] = Reduction(op.combiner, operand.dtype, {}, members);
  }
  return One(result);
}

Results Evaluate(const DynamicSlice& op, const Values& values) {
  const Array& operand = values.at(op.operand);
  const Placement placement =
      Place(StartOf(values.at(op.start_indices)), op.slice_sizes, operand.shape, op.index_rule);
  if (placement.fails) return std::nullopt;
  Array result = FilledResult(op.slice_sizes, operand, op.fill_value, values);
  for (const Dims& result_index : IndexSpace(result.shape)) {
    if (const auto index = placement.At(result_index)) result[result_index] = operand[*index];
  }
  return One(result);
}

}  // namespace tensorops::reference
