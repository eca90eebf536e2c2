// Software prefetch for runs at scattered addresses, which the hardware cannot predict.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/kernels/runs.h"

namespace tensorops {

// Enough to hide the latency of memory. The hardware follows longer runs by itself.
inline constexpr int64_t kBytesInFlight = 160 * kCacheLine;

// Into the second-level cache, which can wait for more lines at once than the first.
[[gnu::always_inline]] inline void Prefetch(const std::byte* address) {
  __builtin_prefetch(address, 0, 2);
  // GCC takes a function that only prefetches to have no effect, and deletes its calls.
  asm volatile("");
}

[[gnu::always_inline]] inline void PrefetchRun(const std::byte* run, int64_t bytes) {
  const int64_t last = std::min(bytes, kBytesInFlight) - 1;
  for (int64_t at = 0; at < last; at += kCacheLine) Prefetch(run + at);
  Prefetch(run + last);
}

// Calls use(target run, source run, fetch) for each pair in order. As it works through a run, `use`
// calls fetch(byte offset) for each cache line, which prefetches that of a pair further on.
template <typename Use>
[[gnu::always_inline]] inline void ForEachRun(const Runs target, const Runs source, int64_t count,
                                              int64_t bytes, Use use) {
  const bool cold_target = target.cold && target.offsets != nullptr;
  const Runs one = cold_target ? target : source;
  const Runs other = source.cold ? source : one;
  int64_t i = 0;
  if (one.cold && bytes <= kBytesInFlight) {
    const int64_t distance = std::min(count, kBytesInFlight / std::max(bytes, kCacheLine));
    for (int64_t ahead = 0; ahead < distance; ++ahead) {
      PrefetchRun(one[ahead], bytes);
      if (cold_target && source.cold) PrefetchRun(other[ahead], bytes);
    }
    for (; i + distance < count; ++i) {
      const std::byte* const first = one[i + distance];
      const std::byte* const second = other[i + distance];
      const auto fetch = [ first, second ](int64_t at) __attribute__((always_inline)) {
        Prefetch(first + at);
        if (second != first) Prefetch(second + at);
      };
      use(target[i], source[i], fetch);
      fetch(bytes - 1);
    }
  }
  for (; i < count; ++i) use(target[i], source[i], [](int64_t /*at*/) {});
}

// Calls use(i) for single elements, with nothing else in the loop. Only `cold` ones are prefetched.
template <typename Address, typename Use>
[[gnu::always_inline]] inline void ForEachElement(int64_t count, bool cold, Address address,
                                                  Use use) {
  constexpr int64_t kDistance = 128;
  int64_t i = 0;
  if (cold) {
    for (int64_t ahead = 0; ahead < std::min(kDistance, count); ++ahead) Prefetch(address(ahead));
    for (; i + kDistance < count; ++i) {
      Prefetch(address(i + kDistance));
      use(i);
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) use(i);
}

}  // namespace tensorops
