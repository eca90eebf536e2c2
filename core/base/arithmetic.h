// Ranges of integers, and arithmetic on sizes that does not overflow.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tensorops {

__extension__ using Int128 = __int128;

inline constexpr int64_t kCacheLine = 64;

// A half-open range.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }

  // Part `index` of `count` nearly equal parts of [0, total).
  static Range Part(int64_t total, int64_t index, int64_t count) {
    const auto edge = [&](int64_t i) { return i * (total / count) + std::min(i, total % count); };
    return {edge(index), edge(index + 1)};
  }
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

constexpr int64_t SaturatingSum(int64_t a, int64_t b) { return std::min(a, INT64_MAX - b) + b; }

constexpr int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

}  // namespace tensorops
