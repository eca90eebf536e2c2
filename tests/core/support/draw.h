// Seeded random numbers, shapes and elements.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "tests/reference/array.h"

namespace tensorops::testing {

using reference::Array;
using reference::Scalar;

enum class ValueKind : uint8_t {
  kAny,       // Small numbers with ties, ordinary ones, or extremes.
  kSummable,  // Floats whose sum is exact in any order.
  kNearOne,   // Floats whose sum and product are well conditioned.
};

class Draw {
 public:
  explicit Draw(uint64_t seed) : state_(seed) {}

  uint64_t Bits();
  // From `low` to `high`, both included.
  int64_t Int(int64_t low, int64_t high);
  double Real(double low, double high);
  bool OneIn(int64_t n) { return Int(1, n) == 1; }

  template <typename List>
  auto From(const List& list) {
    return *(std::begin(list) + Int(0, std::ssize(list) - 1));
  }
  template <typename T>
  T Among(std::initializer_list<T> list) {
    return From(list);
  }

  Dims Shuffled(Dims values);
  // `count` of the values, in their order.
  Dims Subset(const Dims& values, int64_t count);
  Dims Subset(const Dims& values) { return Subset(values, Int(0, std::ssize(values))); }

  Dtype AnyDtype();
  Dtype IndexDtype();

  // Some arrays repeat along a dimension, so that they can be laid out as broadcasts.
  Array Elements(Dtype dtype, const Dims& shape, ValueKind value_kind = ValueKind::kAny);

 private:
  Scalar Small(Dtype dtype);
  Scalar Ordinary(Dtype dtype);
  Scalar Extreme(Dtype dtype);
  double ExtremeFloat(Dtype dtype);

  uint64_t state_;
};

}  // namespace tensorops::testing
