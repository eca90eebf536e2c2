// Software prefetch for runs at scattered addresses, which the hardware cannot predict.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "core/engines/vector/runs.h"

namespace tensorops {

// How far ahead to prefetch, to hide the latency of memory. The hardware prefetcher follows longer
// runs by itself.
inline constexpr int64_t kBytesInFlight = 160 * kCacheLine;

// Prefetches into the L2 cache, which can have twice as many misses outstanding as L1.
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

// Calls use(byte offset) for each whole cache line of a run. A loop of a few iterations costs more
// than the work in it, so the calls are unrolled by four.
template <typename Use>
[[gnu::always_inline]] inline void ForEachLine(int64_t bytes, Use use) {
  int64_t at = 0;
  for (; at + 4 * kCacheLine <= bytes; at += 4 * kCacheLine) {
    use(at), use(at + kCacheLine), use(at + 2 * kCacheLine), use(at + 3 * kCacheLine);
  }
  if ((bytes & 2 * kCacheLine) != 0) use(at), use(at + kCacheLine), at += 2 * kCacheLine;
  if ((bytes & kCacheLine) != 0) use(at);
}

// For cold runs that step through memory in short, even steps: prefetches one step's worth of
// bytes, kBytesInFlight ahead of run `i`.
[[gnu::always_inline]] inline void PrefetchAhead(const Runs& runs, int64_t i) {
  if (!runs.cold || runs.step > kBytesInFlight / 4) return;
  const std::byte* const ahead = runs.base + i * runs.step + kBytesInFlight;
  for (int64_t at = 0; at < runs.step; at += kCacheLine) Prefetch(ahead + at);
}

// A view of Runs that always has offsets, so that a loop over it has no branch.
class IndexedRuns {
 public:
  static constexpr int64_t kMost = 1024;

  // Covers up to kMost runs, from run `first` on.
  IndexedRuns(const Runs& runs, int64_t first)
      : base_(runs.offsets ? runs.base : runs.base + first * runs.step),
        step_(runs.step),
        offsets_(runs.offsets ? runs.offsets + first : kInOrder.data()) {}

  std::byte* operator[](int64_t i) const { return base_ + offsets_[i] * step_; }

 private:
  static constexpr std::array<int64_t, kMost> kInOrder = [] {
    std::array<int64_t, kMost> values = {};
    std::iota(values.begin(), values.end(), 0);
    return values;
  }();

  std::byte* base_;
  int64_t step_;
  const int64_t* offsets_;
};

// Calls use(target run, source run, fetch) for each pair in order. As `use` works through a run, it
// must call fetch(byte offset) for each cache line. That prefetches the same line of a later pair:
// on the side that is cold or, with kBothSides, on both.
template <bool kBothSides, typename Use>
[[gnu::always_inline]] inline void ForEachRun(const Runs& target, const Runs& source, int64_t count,
                                              int64_t bytes, Use use) {
  const Runs& one = target.cold && target.offsets != nullptr ? target : source;
  const bool cold = one.cold && bytes <= kBytesInFlight;
  const int64_t distance = cold ? std::min(count, kBytesInFlight / std::max(bytes, kCacheLine)) : 0;
  for (int64_t ahead = 0; ahead < distance; ++ahead) {
    PrefetchRun(one[ahead], bytes);
    if (kBothSides && source.cold) PrefetchRun(source[ahead], bytes);
  }
  for (int64_t first = 0; first < count; first += IndexedRuns::kMost) {
    const IndexedRuns to(target, first);
    const IndexedRuns from(source, first);
    const int64_t end = std::min(count - first, IndexedRuns::kMost);
    int64_t i = 0;
    if (cold) {
      const IndexedRuns one_ahead(one, first + distance);
      const IndexedRuns other_ahead(source.cold ? source : one, first + distance);
      for (const int64_t fetched = std::min(count - first - distance, end); i < fetched; ++i) {
        const auto fetch = [a = one_ahead[i], b = other_ahead[i]](int64_t at)
                               __attribute__((always_inline)) {
                                 Prefetch(a + at);
                                 if (kBothSides) Prefetch(b + at);
                               };
        use(to[i], from[i], fetch);
        fetch(bytes - 1);
      }
    }
    for (; i < end; ++i) use(to[i], from[i], [](int64_t /*at*/) {});
  }
}

// Short, cold runs that lie close together amount to a sequential scan of the table, which is
// faster to prefetch as a stream than run by run. If a sample shows that, returns the runs as not
// cold, with the part of the table after them as a prefetch stream. Otherwise returns them as they
// are.
inline Runs AsSequentialIfClose(const Runs& runs, int64_t count, int64_t bytes) {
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
  const PrefetchStream next{runs.base + most * runs.step, CeilDiv(stretch + stretch / 8, count)};
  return {runs.base, runs.step, runs.offsets, false, false, {runs.prefetch_streams[0], next}};
}

// Calls use(i) for each of `count` single elements. If `scattered` is cold, it prefetches
// address(i) ahead of time. It also prefetches the streams that `scattered` names.
template <typename Address, typename Use>
[[gnu::always_inline]] inline void ForEachElement(int64_t count, const Runs& scattered,
                                                  Address address, Use use) {
  constexpr int64_t kDistance = 128;
  constexpr int64_t kBlock = 32;
  const std::array<PrefetchStream, 2> prefetch_streams = scattered.prefetch_streams;
  const int64_t fetched = scattered.cold ? count - kDistance - kBlock : -1;
  for (int64_t ahead = 0; scattered.cold && ahead < std::min(kDistance, count); ++ahead) {
    Prefetch(address(ahead));
  }
  int64_t first = 0;
  const bool fetches =
      scattered.cold || prefetch_streams[0].step > 0 || prefetch_streams[1].step > 0;
  while (first + 4 <= count) {
    for (size_t k = 0; fetches && k < prefetch_streams.size(); ++k) {
      const PrefetchStream& stream = prefetch_streams[k];
      for (int64_t at = first * stream.step; at < (first + kBlock) * stream.step;
           at += kCacheLine) {
        Prefetch(stream.data + at);
      }
    }
    const int64_t end = std::min(count & -4, fetches ? first + kBlock : count);
    if (first <= fetched) {
#pragma GCC unroll 1
      for (; first < end; first += 2) {
        Prefetch(address(first + kDistance)), use(first);
        Prefetch(address(first + kDistance + 1)), use(first + 1);
      }
    }
#pragma GCC unroll 1
    for (; first < end; first += 4) use(first), use(first + 1), use(first + 2), use(first + 3);
  }
#pragma GCC unroll 1
  for (; first < count; ++first) use(first);
}

}  // namespace tensorops
