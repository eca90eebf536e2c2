// The built-in functions that combine two values into one. The numbers are those of the wire
// protocol.
#pragma once

#include <cstdint>

namespace tensorops {

enum class Combiner : uint8_t {
  kDefault,  // Whichever the operation defaults to: kReplace or kAdd.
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

// The comparison by which select_and_scatter keeps one element of each window.
enum class Select : uint8_t { kGe = 1, kGt, kLe, kLt, kDefault = kGe };

}  // namespace tensorops
