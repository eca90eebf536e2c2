#include <algorithm>
#include <map>
#include <string>

#include "tests/reference/combine.h"
#include "tests/reference/operations.h"

namespace tensorops::reference {
namespace {

// NumPy's rule: shapes gain leading 1s up to one rank, and a size of 1 then takes the others' size.
Dims CommonShape(const Names& names, const Values& values) {
  int64_t rank = 0;
  for (const Name& name : names) rank = std::max(rank, values.at(name).rank());
  Dims shape(rank, 1);
  for (const Name& name : names) {
    const Array& operand = values.at(name);
    const Dims padded = Concatenate(Dims(rank - operand.rank(), 1), operand.shape);
    for (const int64_t d : Axes(rank)) {
      if (padded[d] != 1) shape[d] = padded[d];
    }
  }
  return shape;
}

}  // namespace

Results Evaluate(const Map& op, const Values& values) {
  const auto call = [&](const auto& element_of) {
    std::map<std::string, Scalar> arguments;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      arguments["x" + std::to_string(i)] = element_of(values.at(op.operands[i]));
    }
    return Call(op.computation.value(), arguments);
  };
  const Dims shape = CommonShape(op.operands, values);
  // A call on zeros gives the results' dtypes, even if there are no elements.
  std::vector<Array> results;
  for (const Scalar& value : call([](const Array& operand) { return Zero(operand.dtype); })) {
    results.push_back(Array::Filled(shape, value));
  }
  for (const Dims& index : IndexSpace(shape)) {
    const Scalars elements = call([&](const Array& operand) { return operand.Broadcast(index); });
    for (size_t r = 0; r < results.size(); ++r) results[r][index] = elements[r];
  }
  return results;
}

}  // namespace tensorops::reference
