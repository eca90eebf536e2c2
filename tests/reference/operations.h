// Each operation, written to follow its definition literally.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/ops/operations.h"
#include "tests/reference/interpreter.h"

namespace tensorops::reference {

// An operation's results, or nothing if it fails with OUT_OF_RANGE.
using Results = std::optional<std::vector<Array>>;

inline Results One(Array result) { return std::vector<Array>{std::move(result)}; }

inline std::optional<Scalar> ScalarNamed(const Name& name, const Values& values) {
  if (name.empty()) return std::nullopt;
  return values.at(name).values.at(0);
}

// The number of windows along each dimension of a reduce_window.
Dims NumWindows(const ReduceWindow& op, const Dims& shape);

// The operand index of each element of a view.
struct View {
  Dims shape;
  std::vector<Dims> operand_indices;  // Row-major.
};

View ViewOf(const Box& box, const Values& values);

Results Evaluate(const Gather& op, const Values& values);
Results Evaluate(const Scatter& op, const Values& values);
Results Evaluate(const DenseGather& op, const Values& values);
Results Evaluate(const DenseScatter& op, const Values& values);
Results Evaluate(const Take& op, const Values& values);
Results Evaluate(const Put& op, const Values& values);
Results Evaluate(const LinearGather& op, const Values& values);
Results Evaluate(const LinearScatter& op, const Values& values);
Results Evaluate(const Bag& op, const Values& values);
Results Evaluate(const Slice& op, const Values& values);
Results Evaluate(const DynamicSlice& op, const Values& values);
Results Evaluate(const DynamicUpdateSlice& op, const Values& values);
Results Evaluate(const UpdateSlice& op, const Values& values);
Results Evaluate(const Subview& op, const Values& values);
Results Evaluate(const UpdateSubview& op, const Values& values);
Results Evaluate(const Pad& op, const Values& values);
Results Evaluate(const FilterByMask& op, const Values& values);
Results Evaluate(const ReduceWindow& op, const Values& values);
Results Evaluate(const SelectAndScatter& op, const Values& values);
Results Evaluate(const SparseToDense& op, const Values& values);
Results Evaluate(const DenseToSparse& op, const Values& values);
Results Evaluate(const Fill& op, const Values& values);
Results Evaluate(const Copy& op, const Values& values);
Results Evaluate(const Reshape& op, const Values& values);
Results Evaluate(const Transpose& op, const Values& values);
Results Evaluate(const Convert& op, const Values& values);
Results Evaluate(const Reduce& op, const Values& values);
Results Evaluate(const Map& op, const Values& values);
Results Evaluate(const Append& op, const Values& values);
Results Evaluate(const Resize& op, const Values& values);

}  // namespace tensorops::reference
