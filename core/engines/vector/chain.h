// The inner loop for a run of float arithmetic. It takes a few vectors through all the instructions
// before it goes on to the next few, so the running value stays in the processor's registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor/dtype.h"

namespace tensorops {

// What a link does with the running value and its operand.
enum class LinkOp : uint8_t {
  kLoad,
  kStore,
  kAdd,
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMin,
  kMax,
  // Faster forms of kMin and kMax, for an operand that is neither 0 nor NaN.
  kAtMost,
  kAtLeast,
};

struct Link {
  LinkOp op;
  bool is_constant;  // The operand's elements are all the same.
  uint16_t operand;  // Its place among the addresses.
};

// The first link must be a load. Two operands may have one address, but must not otherwise overlap.
using ChainLoop = void (*)(absl::Span<const Link> links, std::byte* const* addresses,
                           int64_t count);

// Null unless the dtype is f32 or f64.
ChainLoop FindChainLoop(Dtype dtype);

}  // namespace tensorops
