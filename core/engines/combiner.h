// The built-in ways to make one value of two. The numbers are those of the wire protocol.
#pragma once

#include <cstdint>

namespace tensorops {

enum class Combiner : uint8_t {
  kDefault,  // The operation's own: kReplace or kAdd.
  kReplace,
  kAdd,
  kSubtract,
  kMultiply,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kMean,
};

enum class Select : uint8_t { kGe = 1, kGt, kLe, kLt, kDefault = kGe };

}  // namespace tensorops
