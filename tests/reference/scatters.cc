// The operations that write at indices. Each lists its updates in index order.
#include <map>

#include "tests/reference/combine.h"
#include "tests/reference/operations.h"
#include "tests/reference/placement.h"

namespace tensorops::reference {
namespace {

// For each touched element, its updates in order. An update has one value for each input.
using Updates = std::map<Dims, std::vector<Scalars>>;

Scalars ElementsAt(const std::vector<Array>& arrays, const Dims& index) {
  Scalars elements;
  elements.reserve(arrays.size());
  for (const Array& array : arrays) elements.push_back(array[index]);
  return elements;
}

Results Apply(std::vector<Array> results, const Updates& updates, const UpdateRule& rule) {
  const Combiner combiner =
      rule.combiner == Combiner::kDefault ? Combiner::kReplace : rule.combiner;
  for (const auto& [index, list] : updates) {
    Scalars elements = ElementsAt(results, index);
    if (rule.computation) {
      for (const Scalars& update : list) elements = Call(*rule.computation, elements, update);
    } else {
      for (size_t n = 0; n < elements.size(); ++n) {
        Scalars column;
        for (const Scalars& update : list) column.push_back(update[n]);
        elements[n] = Fold(combiner, elements[n].dtype,
                           rule.exclude_self ? std::nullopt : std::optional(elements[n]), column);
      }
    }
    for (size_t n = 0; n < elements.size(); ++n) results[n][index] = elements[n];
  }
  return results;
}

Results PutInto(const Array& operand, const Put& op, const Values& values) {
  const Array& indices = values.at(op.indices);
  const Array& new_values = values.at(op.updates);
  const int64_t axis = FromStart(op.axis, operand.rank());
  Updates updates;
  for (const Dims& j : IndexSpace(indices.shape)) {
    const Placement placement = Place(indices[j], operand.shape[axis], op.index_rule);
    if (placement.fails) return std::nullopt;
    const std::optional<Dims> row = placement.At({0});
    if (!row) continue;
    for (const Dims& i : IndexSpace(Part(operand.shape, 0, axis))) {
      for (const Dims& k : IndexSpace(Part(operand.shape, axis + 1))) {
        updates[Concatenate(i, *row, k)].push_back({new_values.Broadcast(Concatenate(i, j, k))});
      }
    }
  }
  return Apply({operand}, updates, op.update_rule);
}

Results Replace(Array result, const Array& update, const Start& start, const IndexRule& rule) {
  const Placement placement = Place(start, update.shape, result.shape, rule);
  if (placement.fails) return std::nullopt;
  for (const Dims& update_index : IndexSpace(update.shape)) {
    result[placement.At(update_index).value()] = update[update_index];
  }
  return One(result);
}

}  // namespace

Results Evaluate(const Scatter& op, const Values& values) {
  std::vector<Array> inputs;
  std::vector<Array> new_values;
  for (const Name& name : op.inputs) inputs.push_back(values.at(name));
  for (const Name& name : op.updates) new_values.push_back(values.at(name));
  const Array& scatter_indices = values.at(op.scatter_indices);
  const int64_t rank = inputs[0].rank();
  const DimensionNumbers numbers{op.scatter_dims_to_operand_dims, op.input_batching_dims,
                                 op.scatter_indices_batching_dims, op.index_vector_dim};
  const Dims kept_dims = Axes(rank, Concatenate(op.inserted_window_dims, op.input_batching_dims));
  const Dims zeros(rank - kept_dims.size(), 0);
  const Dims window_dim_sizes = Pick(new_values[0].shape, op.update_window_dims);
  const Dims window = Interleave(Dims(zeros.size(), 1), window_dim_sizes, kept_dims);

  Updates updates;
  for (const Dims& scatter_index : IndexSpace(BatchSizes(scatter_indices, op.index_vector_dim))) {
    const Placement placement = Place(FullStartIndex(numbers, scatter_indices, scatter_index, rank),
                                      window, inputs[0].shape, op.index_rule);
    if (placement.fails) return std::nullopt;
    for (const Dims& window_index : IndexSpace(window_dim_sizes)) {
      if (const auto result_index = placement.At(Interleave(zeros, window_index, kept_dims))) {
        updates[*result_index].push_back(
            ElementsAt(new_values, Interleave(scatter_index, window_index, op.update_window_dims)));
      }
    }
  }
  return Apply(inputs, updates, op.update_rule);
}

Results Evaluate(const DenseScatter& op, const Values& values) {
  const Array& input = values.at(op.input);
  const Array& index = values.at(op.index);
  const std::optional<Scalar> init_value = ScalarNamed(op.init_value, values);
  const int64_t dim = FromStart(op.dim, input.rank());
  Updates updates;
  for (const Dims& position : IndexSpace(index.shape)) {
    const Placement placement = Place(index[position], input.shape[dim], op.index_rule);
    if (placement.fails) return std::nullopt;
    if (const auto i = placement.At({0})) {
      auto& list = updates[Concatenate(Part(position, 0, dim), *i, Part(position, dim + 1))];
      if (list.empty() && init_value) list.push_back({*init_value});
      list.push_back({values.at(op.src)[position]});
    }
  }
  return Apply({input}, updates, op.update_rule);
}

Results Evaluate(const Put& op, const Values& values) {
  return PutInto(values.at(op.operand), op, values);
}

Results Evaluate(const LinearScatter& op, const Values& values) {
  Array flat = values.at(op.operand);
  flat.shape = {std::ssize(flat.values)};
  Results results =
      PutInto(flat, {"", op.indices, op.updates, 0, op.index_rule, op.update_rule}, values);
  if (results) results->front().shape = values.at(op.operand).shape;
  return results;
}

Results Evaluate(const SparseToDense& op, const Values& values) {
  const Array& indices = values.at(op.indices);
  const Array& new_values = values.at(op.values);
  const int64_t rank = std::ssize(op.shape);
  Updates updates;
  for (int64_t n = 0; n < indices.shape[0]; ++n) {
    Start start;
    for (int64_t d = 0; d < rank; ++d) start.push_back(indices[{n, d}].integer);
    const Placement placement = Place(start, Dims(rank, 1), op.shape, op.index_rule);
    if (placement.fails) return std::nullopt;
    if (const auto index = placement.At(Dims(rank, 0))) {
      updates[*index].push_back({new_values.Broadcast({n})});
    }
  }
  // A sum starts from the result's +0; otherwise duplicates combine only with each other.
  const bool adds = op.combiner == Combiner::kDefault || op.combiner == Combiner::kAdd;
  return Apply({Array::Filled(op.shape, Zero(new_values.dtype))}, updates,
               {.combiner = adds ? Combiner::kAdd : op.combiner, .exclude_self = !adds});
}

Results Evaluate(const DynamicUpdateSlice& op, const Values& values) {
  return Replace(values.at(op.operand), values.at(op.update), StartOf(values.at(op.start_indices)),
                 op.index_rule);
}

Results Evaluate(const UpdateSlice& op, const Values& values) {
  return Replace(values.at(op.operand), values.at(op.update),
                 Start(op.start_indices.begin(), op.start_indices.end()), {});
}

Results Evaluate(const UpdateSubview& op, const Values& values) {
  const View view = ViewOf(op.box, values);
  Updates updates;
  for (const Dims& index : IndexSpace(view.shape)) {
    updates[view.operand_indices[PositionOf(index, view.shape)]].push_back(
        {values.at(op.update).Broadcast(index)});
  }
  return Apply({values.at(op.operand)}, updates, op.update_rule);
}

}  // namespace tensorops::reference
