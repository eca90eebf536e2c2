// Software prefetch for runs at scattered addresses, which the hardware cannot predict.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/kernels/runs.h"

namespace tensorops {

// Enough to hide the latency of memory. The hardware follows longer runs by itself.
inline constexpr int64_t kBytesInFlight = 160 * kCacheLine;

enum class Cache : uint8_t {
  kFirst = 3,
  kSecond = 2,  // It can wait for more lines at once.
};

template <Cache kInto = Cache::kFirst>
[[gnu::always_inline]] inline void Prefetch(const std::byte* address) {
  __builtin_prefetch(address, 0, static_cast<int>(kInto));
  // GCC takes a function that only prefetches to have no effect, and deletes its calls.
  asm volatile("");
}

[[gnu::always_inline]] inline void PrefetchRun(const std::byte* run, int64_t bytes) {
  const int64_t last = std::min(bytes, kBytesInFlight) - 1;
  for (int64_t at = 0; at < last; at += kCacheLine) Prefetch(run + at);
  Prefetch(run + last);
}

// Calls use(byte offset) for each whole cache line of a run. A loop of a few turns costs more than
// the work in it, so there is none for up to seven lines.
template <typename Use>
[[gnu::always_inline]] inline void ForEachLine(int64_t bytes, Use use) {
  int64_t at = 0;
  for (; at + 4 * kCacheLine <= bytes; at += 4 * kCacheLine) {
    use(at), use(at + kCacheLine), use(at + 2 * kCacheLine), use(at + 3 * kCacheLine);
  }
  if ((bytes & 2 * kCacheLine) != 0) use(at), use(at + kCacheLine), at += 2 * kCacheLine;
  if ((bytes & kCacheLine) != 0) use(at);
}

// Calls use(target run, source run, fetch) for each pair in order. As it works through a run, `use`
// calls fetch(byte offset) for each cache line, which prefetches that of a pair further on: on the
// side that is cold, or on kBothSides.
template <bool kBothSides, typename Use>
[[gnu::always_inline]] inline void ForEachRun(const Runs target, const Runs source, int64_t count,
                                              int64_t bytes, Use use) {
  const Runs one = target.cold && target.offsets != nullptr ? target : source;
  const Runs other = source.cold ? source : one;
  const bool cold = one.cold && bytes <= kBytesInFlight;
  const int64_t distance = cold ? std::min(count, kBytesInFlight / std::max(bytes, kCacheLine)) : 0;
  for (int64_t ahead = 0; ahead < distance; ++ahead) {
    PrefetchRun(one[ahead], bytes);
    if (kBothSides) PrefetchRun(other[ahead], bytes);
  }
  for (int64_t i = 0; i < count; ++i) {
    const int64_t ahead = std::min(i + distance, count - 1);
    const std::byte* const first = one[ahead];
    const std::byte* const second = other[ahead];
    const auto fetch = [ first, second ](int64_t at) __attribute__((always_inline)) {
      Prefetch(first + at);
      if (kBothSides) Prefetch(second + at);
    };
    use(target[i], source[i], fetch);
    fetch(bytes - 1);
  }
}

// Short, cold runs that lie close together are a sweep through the table, which is fetched faster
// in order. If a sample says so, they come back as not cold, with the stretch after theirs
// upcoming.
inline Runs AsSweepIfClose(const Runs& runs, int64_t count, int64_t bytes) {
  constexpr int64_t kSamples = 32;
  if (!runs.cold || bytes >= kCacheLine || count < 2 * kSamples) return runs;
  int64_t least = runs.offsets[count - 1];
  int64_t most = least;
  for (int64_t i = 0; i < kSamples; ++i) {
    least = std::min(least, runs.offsets[i * (count / kSamples)]);
    most = std::max(most, runs.offsets[i * (count / kSamples)]);
  }
  const int64_t stretch = (most - least) * runs.step;
  if (stretch > count * kCacheLine) return runs;
  return {runs.base,
          runs.step,
          runs.offsets,
          false,
          {runs.base + most * runs.step, (stretch + stretch / 8) / count}};
}

// Calls use(i) for single elements at address(i), which are those of `scattered`.
template <typename Address, typename Use>
[[gnu::always_inline]] inline void ForEachElement(int64_t count, const Runs& scattered,
                                                  Address address, Use use) {
  constexpr int64_t kDistance = 128;
  const Upcoming upcoming =
      scattered.upcoming.step > 0 ? scattered.upcoming : Upcoming{scattered.base};
  const auto fetch_upcoming = [=](int64_t i) __attribute__((always_inline)) {
    Prefetch<Cache::kSecond>(upcoming.data + i * upcoming.step);
  };
  int64_t i = 0;
  if (scattered.cold) {
    for (int64_t ahead = 0; ahead < std::min(kDistance, count); ++ahead)
      Prefetch<Cache::kSecond>(address(ahead));
    for (; i + kDistance < count; ++i) {
      Prefetch<Cache::kSecond>(address(i + kDistance));
      fetch_upcoming(i);
      use(i);
    }
  }
  if (upcoming.step <= kCacheLine / 3) {
    for (; i + 4 <= count; i += 4) fetch_upcoming(i), use(i), use(i + 1), use(i + 2), use(i + 3);
  }
  for (; i < count; ++i) fetch_upcoming(i), use(i);
}

}  // namespace tensorops
