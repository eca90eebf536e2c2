// The operations that change the size of the first dimension.
#include <utility>

#include "tests/reference/operations.h"

namespace tensorops::reference {

Results Evaluate(const Append& op, const Values& values) {
  Array result = values.at(op.operand);
  const Array& rows = values.at(op.rows);
  result.shape[0] += rows.shape[0];
  result.values.append_range(rows.values);
  return One(std::move(result));
}

Results Evaluate(const Resize& op, const Values& values) {
  Array result = values.at(op.operand);
  result.shape[0] = op.size.value();
  result.values.resize(ElementCount(result.shape), Zero(result.dtype));
  return One(std::move(result));
}

}  // namespace tensorops::reference
