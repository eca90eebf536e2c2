#include "core/engines/vector/combine.h"

#include <algorithm>
#include <cstring>

#include "core/engines/vector/prefetch.h"
#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/combine.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/combiners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

// Loads and stores as many of Op's lanes as fit both kMostBytes and a vector.
template <typename Op, int64_t kMostBytes,
          bool = kMostBytes == 1 ? Op::kScalarIfSingle : Op::kScalarOnly>
struct Chunk {
  using Lane = typename Op::Lane;
  using D = hn::CappedTag<Lane, std::max<size_t>(kMostBytes / sizeof(Lane), 1)>;
  static constexpr int64_t kBytes = hn::MaxLanes(D()) * sizeof(Lane);

  static HWY_INLINE auto Load(const std::byte* at) {
    return hn::LoadU(D(), reinterpret_cast<const Lane*>(at));
  }
  static HWY_INLINE void Store(hn::Vec<D> value, std::byte* at) {
    hn::StoreU(value, D(), reinterpret_cast<Lane*>(at));
  }
};

template <typename Op, int64_t kMostBytes>
struct Chunk<Op, kMostBytes, true> {
  using Lane = typename Op::Lane;
  static constexpr int64_t kBytes = sizeof(Lane);

  static HWY_INLINE Lane Load(const std::byte* at) { return *reinterpret_cast<const Lane*>(at); }
  static HWY_INLINE void Store(Lane value, std::byte* at) { *reinterpret_cast<Lane*>(at) = value; }
};

// Combines kBytes of `from` into `to`. Does nothing if kBytes is less than one lane.
template <typename Op, int64_t kBytes>
HWY_INLINE void CombineFixed(std::byte* to, const std::byte* from) {
  using C = Chunk<Op, kBytes == sizeof(typename Op::Lane) ? 1 : kBytes>;
  for (int64_t at = 0; at + C::kBytes <= kBytes; at += C::kBytes) {
    C::Store(Op::Apply(C::Load(to + at), C::Load(from + at)), to + at);
  }
}

// Combines the last `bytes % (2 * kBytes)` bytes of a run. The stores do not overlap, so that the
// processor can forward each one to the load of the run's next update.
template <typename Op, int64_t kBytes>
HWY_INLINE void CombineRest(std::byte* to, const std::byte* from, int64_t bytes) {
  if constexpr (kBytes >= static_cast<int64_t>(sizeof(typename Op::Lane))) {
    const int64_t at = bytes & -(2 * kBytes);
    if ((bytes & kBytes) != 0) CombineFixed<Op, kBytes>(to + at, from + at);
    CombineRest<Op, kBytes / 2>(to, from, bytes);
  }
}

template <typename Op, typename Fetch>
HWY_INLINE void CombineRun(std::byte* to, const std::byte* from, int64_t bytes, Fetch fetch) {
  if constexpr (Op::kScalarOnly || HWY_TARGET == HWY_SCALAR) {
    constexpr int64_t kLane = sizeof(typename Op::Lane);
    for (int64_t at = 0; at < bytes; at += kCacheLine) fetch(at);
    for (int64_t at = 0; at < bytes; at += kLane) CombineFixed<Op, kLane>(to + at, from + at);
  } else {
    if (bytes >= kCacheLine) {
      ForEachLine(bytes, [=](int64_t line) HWY_ATTR {
        fetch(line);
        CombineFixed<Op, kCacheLine>(to + line, from + line);
      });
      if (bytes % kCacheLine == 0) return;
    }
    fetch(bytes & -kCacheLine);
    CombineRest<Op, kCacheLine / 2>(to, from, bytes);
  }
}

// Guesses, from a few samples, whether the same target offset comes many times in a row.
HWY_INLINE bool RepeatsOften(const int64_t* offsets, int64_t count) {
  constexpr int64_t kStretch = 8;
  if (count < 8 * kStretch) return false;
  int repeats = 0;
  for (int64_t i = 0; i < 7; ++i) {
    repeats += offsets[i * (count / 8)] == offsets[i * (count / 8) + kStretch] ? 1 : 0;
  }
  return repeats >= 5;
}

// Combines single elements into a contiguous table. The Runs' fields are copied to locals, since
// the compiler must assume that a store through std::byte* changes them.
template <typename Op>
HWY_NOINLINE void CombineElements(const Runs& target, const Runs& source, int64_t count) {
  using C = Chunk<Op, 1>;
  std::byte* const table = target.base;
  const int64_t* const offsets = target.offsets;
  const std::byte* const values = source.base;
  const int64_t step = source.step;
  const int64_t* const places = source.offsets;
  const auto target_at = [=](int64_t i) HWY_ATTR { return table + offsets[i] * C::kBytes; };
  const auto combine = [=](int64_t i, int64_t place) HWY_ATTR {
    std::byte* const to = target_at(i);
    C::Store(Op::Apply(C::Load(to), C::Load(values + place * step)), to);
  };
  // Updates that are read in order continue in the next batch, so they are prefetched as a stream.
  Runs scattered = target.cold || !source.cold || places == nullptr ? target : source;
  const int64_t end = (places ? places[count - 1] + 1 : count) * step;
  const int64_t spacing = places ? (end - places[0] * step) / count + 1 : step;
  if (scattered.prefetch_streams[0].step > 0 && scattered.prefetch_streams[1].step == 0 &&
      spacing <= 16)
    scattered.prefetch_streams[1] = {values + end, spacing};
  if (RepeatsOften(offsets, count)) {
    // Keep a repeated target in a register. Storing and reloading it would treble each update's
    // latency.
    for (int64_t i = 0; i < count;) {
      std::byte* const to = target_at(i);
      auto sum = C::Load(to);
      for (const int64_t offset = offsets[i]; i < count && offsets[i] == offset; ++i) {
        sum = Op::Apply(sum, C::Load(values + (places ? places[i] : i) * step));
      }
      C::Store(sum, to);
    }
  } else if (places == nullptr) {
    ForEachElement(count, scattered, target_at, [=](int64_t i) HWY_ATTR { combine(i, i); });
  } else {
    ForEachElement(
        count, scattered,
        [=](int64_t i) HWY_ATTR { return scattered.base + scattered.offsets[i] * scattered.step; },
        [=](int64_t i) HWY_ATTR { combine(i, places[i]); });
  }
}

struct FoldRow {
  std::byte* to;
  const std::byte* first;
  const std::byte* from;
  int64_t bytes;
  int64_t taps;
  int64_t tap_step;
};

// Keeps one accumulator in a register for each kSlot, so that their latencies overlap.
template <typename Op, int64_t kMostBytes, int64_t... kSlot>
HWY_INLINE int64_t FoldChunks(const FoldRow& row, int64_t at) {
  using C = Chunk<Op, kMostBytes>;
  for (constexpr int64_t kStep = C::kBytes * sizeof...(kSlot); at + kStep <= row.bytes;
       at += kStep) {
    decltype(C::Load(nullptr)) sums[] = {C::Load(row.first + at + kSlot * C::kBytes)...};
    for (int64_t tap = 0; tap < row.taps; ++tap) {
      const std::byte* const from = row.from + at + tap * row.tap_step;
      ((sums[kSlot] = Op::Apply(sums[kSlot], C::Load(from + kSlot * C::kBytes))), ...);
    }
    (C::Store(sums[kSlot], row.to + at + kSlot * C::kBytes), ...);
  }
  return at;
}

template <typename Op>
HWY_INLINE void FoldOne(const FoldRow& row) {
  int64_t at = 0;
  if constexpr (!Op::kScalarOnly && HWY_TARGET != HWY_SCALAR) {
    at = FoldChunks<Op, HWY_MAX_BYTES, 0, 1, 2, 3>(row, at);
    if (at == row.bytes) return;
    at = FoldChunks<Op, HWY_MAX_BYTES, 0>(row, at);
    if (at == row.bytes) return;
    // Finish with a vector that overlaps the previous one, unless the fold is in place and has
    // overwritten that input.
    constexpr int64_t kVector = Chunk<Op, HWY_MAX_BYTES>::kBytes;
    if (at > 0 && row.first != row.to && row.from != row.to) {
      FoldChunks<Op, HWY_MAX_BYTES, 0>(row, row.bytes - kVector);
      return;
    }
    at = FoldChunks<Op, 16, 0>(row, at);
  }
  FoldChunks<Op, 1, 0>(row, at);
}

// Folds rows of one element, four at a time so that their latencies overlap. Returns how many rows
// it has done.
template <typename Op, int64_t... kSlot>
HWY_INLINE int64_t FoldLanes(const Fold fold) {
  using C = Chunk<Op, 1>;
  int64_t r = 0;
  for (; r + int64_t{sizeof...(kSlot)} <= fold.rows; r += sizeof...(kSlot)) {
    decltype(C::Load(nullptr)) sums[] = {
        C::Load(fold.first.base + (r + kSlot) * fold.first.step)...};
    for (int64_t tap = 0; tap < fold.taps; ++tap) {
      const std::byte* const from = fold.source.base + r * fold.source.step + tap * fold.tap_step;
      ((sums[kSlot] = Op::Apply(sums[kSlot], C::Load(from + kSlot * fold.source.step))), ...);
    }
    (C::Store(sums[kSlot], fold.target.base + (r + kSlot) * fold.target.step), ...);
  }
  return r;
}

template <typename Op>
HWY_NOINLINE void FoldRows(const Fold& fold) {
  FoldRow row{.bytes = fold.length * static_cast<int64_t>(sizeof(typename Op::Lane)),
              .taps = fold.taps,
              .tap_step = fold.tap_step};
  const bool chained = fold.first.base + fold.first.step == fold.target.base;
  for (int64_t r = fold.length == 1 && !chained ? FoldLanes<Op, 0, 1, 2, 3>(fold) : 0;
       r < fold.rows; ++r) {
    row.to = fold.target.base + r * fold.target.step;
    row.first = fold.first.base + r * fold.first.step;
    row.from = fold.source.base + r * fold.source.step;
    PrefetchAhead(fold.source, r);
    FoldOne<Op>(row);
  }
}

// Combines runs that are shorter than a cache line and need no prefetching, from an evenly spaced
// source.
template <typename Op>
HWY_NOINLINE void CombineShortRuns(const Runs target, const Runs source, int64_t count,
                                   int64_t bytes) {
  for (int64_t i = 0; i < count; ++i) {
    CombineRest<Op, kCacheLine / 2>(target.base + target.offsets[i] * target.step,
                                    source.base + i * source.step, bytes);
  }
}

template <typename Op>
void CombineRuns(const Runs& target, const Runs& source, int64_t count, int64_t length) {
  const int64_t bytes = length * sizeof(typename Op::Lane);
  if (count == 0) return;
  if (length == 1 && target.step == bytes) return CombineElements<Op>(target, source, count);
  if (source.offsets != nullptr || bytes > 8 * kCacheLine || !RepeatsOften(target.offsets, count)) {
    if constexpr (!Op::kScalarOnly && HWY_TARGET != HWY_SCALAR) {
      if (bytes < kCacheLine && !target.cold && !source.cold && source.offsets == nullptr)
        return CombineShortRuns<Op>(target, source, count, bytes);
    }
    return ForEachRun<true>(target, source, count, bytes,
                            [=](std::byte* to, const std::byte* from, auto fetch)
                                HWY_ATTR { CombineRun<Op>(to, from, bytes, fetch); });
  }
  // Targets repeat, so fold a few consecutive updates of one run at a time, in registers.
  constexpr int64_t kMostTaps = 16;
  for (int64_t i = 0, taps = 0; i < count; i += taps) {
    const int64_t most = std::min(count - i, kMostTaps);
    for (taps = 1; taps < most && target.offsets[i + taps] == target.offsets[i];) ++taps;
    if (target.cold) PrefetchRun(target[std::min(i + 2 * kMostTaps, count - 1)], bytes);
    if (source.cold) PrefetchRun(source[i] + kBytesInFlight, taps * source.step);
    FoldRows<Op>({{target[i]}, {target[i]}, {source[i]}, 1, length, taps, source.step});
  }
}

// Combines the upper half of `sums` into the lower, repeatedly, until one lane is left. `bytes` is
// a power of two, at most 2 * kBytes.
template <typename Op, int64_t kBytes>
HWY_INLINE void HalveFixed(std::byte* sums, int64_t bytes) {
  if constexpr (kBytes >= static_cast<int64_t>(sizeof(typename Op::Lane))) {
    if (bytes > kBytes) CombineFixed<Op, kBytes>(sums, sums + kBytes);
    HalveFixed<Op, kBytes / 2>(sums, bytes);
  }
}

#if HWY_TARGET != HWY_SCALAR
// Reduces each of `rows` adjacent rows to one lane; `bytes`, a row's size, is a power of two.
// Combining neighbouring lanes keeps every vector full. It may read past the rows, up to a multiple
// of two vectors.
template <typename Op>
HWY_INLINE void CombineNeighbours(std::byte* sums, int64_t rows, int64_t bytes) {
  using C = Chunk<Op, HWY_MAX_BYTES>;
  const typename C::D d;
  for (; bytes > static_cast<int64_t>(sizeof(typename Op::Lane)); bytes /= 2) {
    for (int64_t at = 0; at < rows * bytes; at += 2 * C::kBytes) {
      const auto low = C::Load(sums + at);
      const auto high = C::Load(sums + at + C::kBytes);
      C::Store(Op::Apply(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)), sums + at / 2);
    }
  }
}

// Takes the min or max of short rows of single elements, each of kBytes or more. Seeing a value
// twice does not change a min or max, so a row's last vector overlaps the one before.
template <typename Op, int64_t kBytes>
HWY_NOINLINE void MinMaxOfRows(const LaneReduction reduction) {
  using C = Chunk<Op, kBytes>;
  constexpr int64_t kLane = sizeof(typename Op::Lane);
  constexpr int64_t kMostRows = 64;
  const int64_t last = reduction.taps * kLane - kBytes;
  if constexpr (kBytes > 16) {
    if (last < 0) return MinMaxOfRows<Op, kBytes / 2>(reduction);
  }
  HWY_ALIGN_MAX std::byte picked[kMostRows * kBytes];
  for (int64_t first = 0; first < reduction.rows; first += kMostRows) {
    const int64_t rows = std::min(kMostRows, reduction.rows - first);
    for (int64_t r = 0; r < rows; ++r) {
      PrefetchAhead(reduction.source, first + r);
      for (int64_t at = 0; at < kBytes; at += C::kBytes) {
        const std::byte* const from =
            reduction.source.base + (first + r) * reduction.source.step + at;
        auto best = C::Load(from + last);
        for (int64_t next = 0; next < last; next += kBytes)
          best = Op::Apply(best, C::Load(from + next));
        C::Store(best, picked + r * kBytes + at);
      }
    }
    CombineNeighbours<Op>(picked, rows, kBytes);
    for (int64_t r = 0; r < rows; ++r)
      std::memcpy(reduction.target.base + (first + r) * reduction.target.step, picked + r * kLane,
                  kLane);
  }
}
#endif

template <typename Op>
void ReduceInLanes(const LaneReduction& reduction) {
  constexpr int64_t kLane = sizeof(typename Op::Lane);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Op::kIsMinMax) {
    if (reduction.length == 1 && reduction.taps * kLane >= 16 &&
        reduction.taps * kLane <= 16 * kCacheLine)
      return MinMaxOfRows<Op, kCacheLine>(reduction);
  }
#endif
  HWY_ALIGN_MAX std::byte sums[LaneReduction::kMostBytes];
  const int64_t tap = reduction.length * kLane;
  const int64_t bytes = reduction.lanes * tap;
  const int64_t rounds = reduction.taps / reduction.lanes;
  const int64_t rest = (reduction.taps - rounds * reduction.lanes) * tap;
  const auto combine = [](std::byte* to, const std::byte* from, int64_t size)
                           HWY_ATTR { CombineRun<Op>(to, from, size, [](int64_t /*at*/) {}); };
  // Loading a vector straight after narrower stores to it stalls the processor. So a group of rows
  // is accumulated before any of them is read back.
  const int64_t most_rows = std::min<int64_t>(LaneReduction::kMostBytes / bytes, 16);
  for (int64_t first = 0; first < reduction.rows; first += most_rows) {
    const int64_t rows = std::min(most_rows, reduction.rows - first);
    for (int64_t r = 0; r < rows; ++r) {
      const std::byte* const from = reduction.source.base + (first + r) * reduction.source.step;
      PrefetchAhead(reduction.source, first + r);
      FoldOne<Op>({sums + r * bytes, from, from + bytes, bytes, rounds - 1, bytes});
      combine(sums + r * bytes, from + rounds * bytes, rest);
    }
    for (int64_t r = 0; r < rows; ++r) {
      std::byte* const row = sums + r * bytes;
      std::byte* const to = reduction.target.base + (first + r) * reduction.target.step;
      if (reduction.length == 1 && !Op::kScalarOnly && HWY_TARGET != HWY_SCALAR && bytes <= 256) {
        HalveFixed<Op, 128>(row, bytes);
        std::memcpy(to, row, kLane);
      } else {
        for (int64_t lanes = reduction.lanes / 2; lanes > 0; lanes /= 2)
          combine(row, row + lanes * tap, lanes * tap);
        std::memcpy(to, row, tap);
      }
    }
  }
}

template <typename Op>
constexpr CombineLoops kLoops = {CombineRuns<Op>, FoldRows<Op>, ReduceInLanes<Op>};

// Complex values add and subtract as twice as many real ones.
template <typename Op>
void CombinePairs(const Runs& target, const Runs& source, int64_t count, int64_t length) {
  CombineRuns<Op>(target, source, count, 2 * length);
}

template <typename Op>
void FoldPairs(const Fold& fold) {
  Fold parts = fold;
  parts.length *= 2;
  FoldRows<Op>(parts);
}

template <typename Op>
void ReducePairsInLanes(const LaneReduction& reduction) {
  LaneReduction parts = reduction;
  parts.length *= 2;
  ReduceInLanes<Op>(parts);
}

template <template <typename> typename Op, typename T>
CombineLoops ArithmeticLoops() {
  if constexpr (HalfElement<T> || std::is_same_v<T, bool>) {
    return {};
  } else if constexpr (IntegerElement<T>) {
    return kLoops<Op<std::make_unsigned_t<T>>>;  // Unsigned arithmetic wraps, to the same bits.
  } else if constexpr (ComplexElement<T> && !std::is_same_v<Op<T>, Multiply<T>>) {
    using OnParts = Op<typename T::Part>;
    return {CombinePairs<OnParts>, FoldPairs<OnParts>, ReducePairsInLanes<OnParts>};
  } else {
    return kLoops<Op<T>>;
  }
}

template <template <typename> typename Op, typename T>
CombineLoops BitwiseLoops() {
  if constexpr (std::is_integral_v<T>) return kLoops<Op<hwy::UnsignedFromSize<sizeof(T)>>>;
  return {};
}

template <typename T>
CombineLoops LoopsFor(Combiner combiner) {
  constexpr bool kBool = std::is_same_v<T, bool>;
  using Ordered = std::conditional_t<kBool, uint8_t, T>;
  switch (combiner) {
    case Combiner::kAdd:
      return kBool ? BitwiseLoops<Or, T>() : ArithmeticLoops<Add, T>();
    case Combiner::kSubtract:
      return ArithmeticLoops<Subtract, T>();
    case Combiner::kMultiply:
      return kBool ? BitwiseLoops<And, T>() : ArithmeticLoops<Multiply, T>();
    case Combiner::kMin:
      return kLoops<MinMax<Ordered, false>>;
    case Combiner::kMax:
      return kLoops<MinMax<Ordered, true>>;
    case Combiner::kAnd:
      return BitwiseLoops<And, T>();
    case Combiner::kOr:
      return BitwiseLoops<Or, T>();
    case Combiner::kXor:
      return BitwiseLoops<Xor, T>();
    default:
      return {};
  }
}

CombineLoops FindCombineLoops(Combiner combiner, Dtype dtype) {
  return VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR { return LoopsFor<T>(combiner); });
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindCombineLoops);

CombineLoops FindCombineLoops(Combiner combiner, Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(FindCombineLoops)(combiner, dtype);
}

CombineLoops Int128AddLoops() { return HWY_NAMESPACE::kLoops<HWY_NAMESPACE::Add<Int128>>; }

}  // namespace tensorops
#endif
