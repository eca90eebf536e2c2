// Software prefetch for runs at scattered addresses, which the hardware cannot predict.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/kernels/runs.h"

namespace tensorops {

// Past this much of a run, the hardware follows by itself.
inline constexpr int64_t kMostPrefetchedBytes = 1024;

[[gnu::always_inline]] inline void PrefetchRun(const std::byte* run, int64_t bytes) {
  const int64_t last = std::min(bytes, kMostPrefetchedBytes) - 1;
  for (int64_t at = 0; at < last; at += kCacheLine) __builtin_prefetch(run + at);
  __builtin_prefetch(run + last);
}

// How many runs ahead to prefetch, to keep about 64 cache lines on their way.
constexpr int64_t PrefetchDistance(int64_t bytes) {
  return std::clamp<int64_t>(4096 / (bytes + kCacheLine / 2), 4, 64);
}

// Calls use(i) for each i in [0, count), and prefetch(i) `distance` calls earlier.
template <typename Prefetch, typename Use>
[[gnu::always_inline]] inline void Pipeline(int64_t count, int64_t distance, Prefetch prefetch,
                                            Use use) {
  for (int64_t i = -distance; i < count; ++i) {
    if (i + distance < count) prefetch(i + distance);
    if (i >= 0) use(i);
  }
}

}  // namespace tensorops
