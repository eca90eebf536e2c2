// Joins a function's neighbouring float instructions into chains.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/engines/map/function.h"

namespace tensorops {
namespace {

// The link that gives the same result with its two values exchanged.
LinkOp Mirrored(LinkOp op) {
  if (op == LinkOp::kSubtract) return LinkOp::kSubtractFrom;
  return op == LinkOp::kDivide ? LinkOp::kDivideInto : op;
}

template <typename T>
bool IsNeitherZeroNorNan(const Scalar& scalar) {
  T value;
  std::memcpy(&value, scalar.bytes, sizeof(value));
  return std::abs(value) > 0;
}

}  // namespace

Link Function::LinkTo(LinkOp op, Register operand) const {
  const auto* const literal = std::ranges::find(literals_, operand, &Literal::place);
  if (literal == literals_.end()) return {op, false, operand};
  const bool is_plain = dtypes_[operand] == Dtype::kF32
                            ? IsNeitherZeroNorNan<float>(literal->value)
                            : IsNeitherZeroNorNan<double>(literal->value);
  if (is_plain && op == LinkOp::kMin) op = LinkOp::kAtMost;
  if (is_plain && op == LinkOp::kMax) op = LinkOp::kAtLeast;
  return {op, true, operand};
}

void Function::JoinChains() {
  absl::InlinedVector<int, 16> reads(dtypes_.size());
  for (const Register result : results_) ++reads[result];
  for (const Code& code : code_) {
    for (const Register operand : code.operands) ++reads[operand];
  }
  size_t kept = 0;
  for (const Code code : code_) {
    const bool continues = code.chain != nullptr && kept > 0 && code_[kept - 1].chain == code.chain;
    if (!continues) code_[kept++] = code;
    if (code.chain == nullptr) continue;
    Code& chain = code_[kept - 1];
    if (!continues) chain.links.begin = std::ssize(links_);
    const auto [first, second, unused] = code.operands;
    const bool takes_running_value = continues && (chain.result == first || chain.result == second);
    // A value that only the next link reads need not be stored.
    if (takes_running_value && reads[chain.result] == 1) links_.pop_back();
    if (!takes_running_value) links_.push_back(LinkTo(LinkOp::kLoad, first));
    links_.push_back(takes_running_value && chain.result == second
                         ? LinkTo(Mirrored(code.link_op), first)
                         : LinkTo(code.link_op, second));
    links_.push_back({LinkOp::kStore, false, code.result});
    chain.result = code.result;
    chain.links.end = std::ssize(links_);
  }
  code_.resize(kept);
}

}  // namespace tensorops
