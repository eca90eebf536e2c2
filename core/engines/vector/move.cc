#include "core/engines/vector/move.h"

#include <array>
#include <bit>
#include <cstring>

#include "core/engines/vector/prefetch.h"
#include "core/engines/vector/target_name.h"
#include "core/engines/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/move.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kLongRun = 4096;  // For a run of this many bytes, it pays to align the stores.
constexpr int64_t kStageBytes = 16 << 10;

// For each byte, the places of its set bits.
[[maybe_unused]] constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> places = {};
  for (size_t byte = 0; byte < places.size(); ++byte) {
    for (uint8_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) places[byte][found++] = bit;
    }
  }
  return places;
}();

HWY_INLINE int64_t Misalignment(const std::byte* pointer) {
  return std::bit_cast<intptr_t>(pointer) % kCacheLine;
}

template <int64_t kBytes, bool kStream = false>
HWY_INLINE void MoveFixed(std::byte* to, const std::byte* from) {
  const hn::CappedTag<uint8_t, kBytes> d;
  if constexpr (hn::MaxLanes(d) < 16) {
    std::memcpy(to, from, kBytes);
  } else {
    for (size_t at = 0; at < kBytes; at += hn::Lanes(d)) {
      const auto bytes = hn::LoadU(d, reinterpret_cast<const uint8_t*>(from + at));
      auto* const place = reinterpret_cast<uint8_t*>(to + at);
      kStream ? hn::Stream(bytes, d, place) : hn::StoreU(bytes, d, place);
    }
  }
}

// Two moves that overlap cover any size from kBytes to twice that.
template <int64_t kBytes>
HWY_INLINE void MoveShort(std::byte* to, const std::byte* from, int64_t bytes) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return MoveShort<kBytes / 2>(to, from, bytes);
  }
  MoveFixed<kBytes>(to, from);
  MoveFixed<kBytes>(to + bytes - kBytes, from + bytes - kBytes);
}

// Copies the last `bytes` before `from_end` with one move, which may also copy some bytes before
// them.
template <int64_t kBytes>
HWY_INLINE void MoveTail(std::byte* to_end, const std::byte* from_end, int64_t bytes) {
  if constexpr (kBytes > 8) {
    if (bytes <= kBytes / 2) return MoveTail<kBytes / 2>(to_end, from_end, bytes);
  }
  MoveFixed<kBytes>(to_end - kBytes, from_end - kBytes);
}

// Copies runs of more than 2 bytes, and at most 2 * kBytes.
template <int64_t kBytes, bool kBothSides>
HWY_NOINLINE void MoveShortRuns(const Runs& target, const Runs& source, int64_t count,
                                int64_t bytes) {
  if constexpr (kBytes > 2) {
    if (bytes <= kBytes) return MoveShortRuns<kBytes / 2, kBothSides>(target, source, count, bytes);
  }
  const auto move = [=](std::byte* to, const std::byte* from, auto fetch) HWY_ATTR {
    fetch(0);
    if (kBytes == kCacheLine) fetch(kCacheLine);
    MoveFixed<kBytes>(to, from);
    MoveFixed<kBytes>(to + bytes - kBytes, from + bytes - kBytes);
  };
  const bool fetches = source.offsets != nullptr ? source.cold : std::abs(source.step) > kCacheLine;
  if (target.offsets != nullptr || fetches)
    return ForEachRun<kBothSides>(target, source, count, bytes, move);
  const Runs to = target;
  const Runs from = source;
  if (from.offsets != nullptr) {
    const auto from_at = [=](int64_t i)
                             HWY_ATTR { return from.base + from.offsets[i] * from.step; };
    return ForEachElement(count, from, from_at, [=](int64_t i) HWY_ATTR {
      move(to.base + i * to.step, from_at(i), [](int64_t /*at*/) {});
    });
  }
  // Every cache line of the source is read, so the hardware prefetcher needs no help.
  HWY_UNROLL(4)
  for (int64_t i = 0; i < count; ++i)
    move(to.base + i * to.step, from.base + i * from.step, [](int64_t /*at*/) {});
}

// Copies one long run with aligned stores of whole cache lines. With kStream they are non-temporal,
// which spares reading the lines first. Without, this stands in for memcpy, which takes up to three
// times as long at some alignments.
template <bool kStream>
HWY_INLINE void MoveLongRun(std::byte* to, const std::byte* from, int64_t bytes) {
  int64_t at = std::min(bytes, (kCacheLine - Misalignment(to)) % kCacheLine);
  if (at > 0) MoveShort<kCacheLine / 2>(to, from, at);
  for (; at + kCacheLine <= bytes; at += kCacheLine)
    MoveFixed<kCacheLine, kStream>(to + at, from + at);
  if (at < bytes) MoveShort<kCacheLine / 2>(to + at, from + at, bytes - at);
}

// With kStream, runs shorter than kLongRun must be whole, aligned cache lines.
template <bool kStream, bool kBothSides = false>
HWY_NOINLINE void MoveAnyRuns(const Runs& target, const Runs& source, int64_t count,
                              int64_t bytes) {
  if (!kStream && bytes <= 2 * kCacheLine) {
    MoveShortRuns<kCacheLine, kBothSides>(target, source, count, bytes);
  } else if (bytes < kLongRun) {
    ForEachRun<kBothSides>(target, source, count, bytes,
                           [=](std::byte* to, const std::byte* from, auto fetch) HWY_ATTR {
                             ForEachLine(bytes, [=](int64_t at) HWY_ATTR {
                               fetch(at);
                               MoveFixed<kCacheLine, kStream>(to + at, from + at);
                             });
                             if (kStream || bytes % kCacheLine == 0) return;
                             fetch(bytes & -kCacheLine);
                             MoveTail<kCacheLine>(to + bytes, from + bytes, bytes % kCacheLine);
                           });
  } else {
    ForEachRun<kBothSides>(target, source, count, bytes,
                           [=](std::byte* to, const std::byte* from, auto fetch) HWY_ATTR {
                             // Prefetching the first few lines is enough to start the hardware
                             // prefetcher.
                             for (int64_t at = 0; at < 8 * kCacheLine; at += kCacheLine) fetch(at);
                             MoveLongRun<kStream>(to, from, bytes);
                           });
  }
}

// With the stride a constant, the compiler shuffles whole vectors.
template <int64_t kBytes, int64_t kStride>
void MoveAtStride(std::byte* HWY_RESTRICT to, const std::byte* HWY_RESTRICT from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * kBytes, from + i * kStride * kBytes, kBytes);
  }
}

#if HWY_TARGET != HWY_SCALAR
// Takes every kStride-th element. The last vector overlaps the one before, and reads nothing past
// the last element. Unless `ahead` is 0, it prefetches that many bytes on.
template <int64_t kStride, typename D>
HWY_INLINE void Pick(D d, int64_t ahead, std::byte* target, const std::byte* source,
                     int64_t count) {
  using T = hn::TFromD<D>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  T* const to = reinterpret_cast<T*>(target);
  const auto from_at = [=](int64_t i) { return reinterpret_cast<const T*>(source) + i * kStride; };
  const auto pick = [&](int64_t i) HWY_ATTR {
    const T* const from = from_at(i);
    for (size_t at = 0; ahead != 0 && at < kStride * kLanes * sizeof(T); at += kCacheLine) {
      Prefetch(reinterpret_cast<const std::byte*>(from) + ahead + at);
    }
    hn::Vec<D> picked, second, third;  // NOLINT(readability-isolate-declaration)
    if constexpr (kStride == 2) {
      picked = hn::ConcatEven(d, hn::LoadU(d, from + kLanes), hn::LoadU(d, from));
    } else {
      hn::LoadInterleaved3(d, from, picked, second, third);
    }
    hn::StoreU(picked, d, to + i);
  };
  const int64_t last = count - 1;
  for (int64_t i = 0; i + kLanes + kStride - 2 <= last; i += kLanes) pick(i);
  if constexpr (kStride == 2) {
    const T* const from = from_at(count - kLanes);
    if (ahead != 0) Prefetch(reinterpret_cast<const std::byte*>(from) + ahead);
    const auto upper = hn::ShiftRightLanes<1>(d, hn::LoadU(d, from + kLanes - 1));
    hn::StoreU(hn::ConcatEven(d, upper, hn::LoadU(d, from)), d, to + count - kLanes);
  } else {
    pick(last - kLanes);
    std::memcpy(to + last, from_at(last), sizeof(T));
  }
}

// Runs Pick with the longest vector that a line of `count` elements fills. Returns false if that
// vector would have fewer than four lanes.
template <int64_t kStride, typename D, typename EachLine>
HWY_INLINE bool TryPick(D d, int64_t ahead, int64_t count, EachLine each_line) {
  if (count >= int64_t{hn::MaxLanes(d)} + kStride - 2) {
    each_line([=](auto... line) HWY_ATTR { Pick<kStride>(d, ahead, line...); });
    return true;
  }
  if constexpr (hn::MaxLanes(D()) > 4)
    return TryPick<kStride>(hn::Half<D>(), ahead, count, each_line);
  return false;
}
#endif

template <int64_t kBytes>
HWY_NOINLINE void MoveEvenElements(const Runs target, const Runs source, int64_t count,
                                   const Lines lines) {
  const Runs starts{source.base, lines.source_step, lines.source_offsets};
  const int64_t span = source.step * count;
  const int64_t distance = starts.offsets != nullptr && source.cold && span > 0
                               ? kBytesInFlight / std::max(span, kCacheLine) / 2 + 1
                               : lines.count;
  const auto each_line = [&](auto move) HWY_ATTR {
    for (int64_t line = 0; line < lines.count; ++line) {
      if (line + distance < lines.count) PrefetchRun(starts[line + distance], span);
      move(target.base + line * lines.target_step, starts[line], count);
    }
  };
  using Line = void (*)(std::byte*, const std::byte*, int64_t);
  if (target.step == kBytes && source.step == 0) return each_line(Line{MoveAtStride<kBytes, 0>});
  if (target.step == kBytes && source.step == -kBytes)
    return each_line(Line{MoveAtStride<kBytes, -1>});
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kBytes <= 8) {
    const int64_t ahead =
        source.prefetch_streams[0].step == 0 ? 0 : source.prefetch_streams[0].data - source.base;
    const hn::ScalableTag<hwy::UnsignedFromSize<kBytes>> d;
    const int64_t step = target.step == kBytes ? source.step : 0;
    if (step == 2 * kBytes && TryPick<2>(d, ahead, count, each_line)) return;
    // Shuffling three vectors of the widest elements is slower than moving each.
    if constexpr (kBytes < 8) {
      if (step == 3 * kBytes && TryPick<3>(d, ahead, count, each_line)) return;
    }
  }
#endif
  each_line([&](std::byte* to, const std::byte* from, int64_t /*count*/) HWY_ATTR {
    HWY_UNROLL(4)
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * target.step, from + i * source.step, kBytes);
  });
}

template <int64_t kBytes>
HWY_NOINLINE void MoveElements(Runs target, Runs source, int64_t count, const Lines& lines) {
  std::byte* const to = target.base;
  const std::byte* const from = source.base;
  if (target.offsets == nullptr && source.offsets == nullptr) {
    MoveEvenElements<kBytes>(target, source, count, lines);
  } else if (target.offsets == nullptr && target.step == kBytes && source.step == kBytes) {
    const auto from_at = [=](int64_t i) HWY_ATTR { return from + source.offsets[i] * kBytes; };
    ForEachElement(count, source, from_at,
                   [=](int64_t i) HWY_ATTR { std::memcpy(to + i * kBytes, from_at(i), kBytes); });
  } else if (target.offsets == nullptr) {
    const auto from_at = [=](int64_t i) HWY_ATTR { return from + source.offsets[i] * source.step; };
    const auto move = [=](int64_t i)
                          HWY_ATTR { std::memcpy(to + i * target.step, from_at(i), kBytes); };
    ForEachElement(count, source, from_at, move);
  } else if (source.offsets == nullptr && target.step == kBytes && source.step == kBytes) {
    const auto to_at = [=](int64_t i) HWY_ATTR { return to + target.offsets[i] * kBytes; };
    ForEachElement(count, target, to_at,
                   [=](int64_t i) HWY_ATTR { std::memcpy(to_at(i), from + i * kBytes, kBytes); });
  } else if (source.offsets == nullptr) {
    const auto to_at = [=](int64_t i) HWY_ATTR { return to + target.offsets[i] * target.step; };
    const auto move = [=](int64_t i)
                          HWY_ATTR { std::memcpy(to_at(i), from + i * source.step, kBytes); };
    ForEachElement(count, target, to_at, move);
  } else {
    const auto to_at = [=](int64_t i) HWY_ATTR { return to + target.offsets[i] * target.step; };
    ForEachElement(count, target, to_at, [=](int64_t i) HWY_ATTR {
      std::memcpy(to_at(i), from + source.offsets[i] * source.step, kBytes);
    });
  }
}

constexpr bool IsElement(int64_t bytes) { return bytes <= 16 && (bytes & (bytes - 1)) == 0; }

// Copies with ordinary, cached stores. `lines` is used only if IsElement(bytes).
void MoveCached(const Runs& target, const Runs& source, int64_t count, int64_t bytes,
                const Lines& lines = {}) {
  switch (bytes) {
    case 1:
      return MoveElements<1>(target, source, count, lines);
    case 2:
      return MoveElements<2>(target, source, count, lines);
    case 4:
      return MoveElements<4>(target, source, count, lines);
    case 8:
      return MoveElements<8>(target, source, count, lines);
    case 16:
      return MoveElements<16>(target, source, count, lines);
    default:
      if (target.cold && source.cold) return MoveAnyRuns<false, true>(target, source, count, bytes);
      return MoveAnyRuns<false>(target, source, count, bytes);
  }
}

void MoveRuns(const Runs& target, const Runs& source, int64_t count, int64_t bytes) {
  const bool packed = target.offsets == nullptr && target.step == bytes;
  if (count * bytes == 0) return;
  if (target.IsPacked(count, bytes) && source.IsPacked(count, bytes)) {
    const int64_t total = count * bytes;
    if (total < kLongRun / 4) return void(std::memcpy(target[0], source[0], total));
    return target.cold && target.offsets == nullptr
               ? MoveLongRun<true>(target[0], source[0], total)
               : MoveLongRun<false>(target[0], source[0], total);
  }
  if (packed && source.step == 0 && IsElement(bytes) && !target.cold && count * bytes >= kLongRun &&
      std::equal(source.base + 1, source.base + bytes, source.base)) {
    // memset can fill cache lines without reading them first.
    return void(std::memset(target.base, static_cast<int>(*source.base), count * bytes));
  }
  if (!target.cold || target.offsets != nullptr) return MoveCached(target, source, count, bytes);
  const bool whole_lines = (Misalignment(target.base) | target.step | bytes) % kCacheLine == 0;
  if (whole_lines || bytes >= kLongRun) {
    MoveAnyRuns<true>(target, source, count, bytes);
  } else if (packed && count * bytes >= kLongRun / 4) {
    // Non-temporal stores need whole cache lines, so short runs are first joined in a buffer.
    HWY_ALIGN_MAX std::byte stage[kStageBytes];
    for (int64_t first = 0, most = kStageBytes / bytes; first < count; first += most) {
      const int64_t runs = std::min(most, count - first);
      MoveCached({stage, bytes}, source.From(first), runs, bytes);
      MoveLongRun<true>(target[first], stage, runs * bytes);
    }
  } else {
    MoveCached(target, source, count, bytes);
  }
}

void MoveLines(const Runs& target, const Runs& source, int64_t count, int64_t bytes,
               const Lines& lines) {
  // The hardware prefetcher does not follow a source that is read in bursts, or from line to line,
  // so a large source is prefetched `lead` bytes ahead.
  const int64_t span = std::abs(source.step) * count;
  const int64_t lead = lines.source_step == 0
                           ? kBytesInFlight
                           : lines.source_step * CeilDiv(kLongRun, std::max<int64_t>(span, 1));
  const auto moved_by = [&](int64_t steps) HWY_ATTR {
    Runs from = source.From(0, steps * lines.source_step);
    if (source.read_once) from.prefetch_streams[0] = {from.base + lead, from.step};
    return from;
  };
  const bool one_loop = IsElement(bytes) && count * bytes < kLongRun / 4 &&
                        !(target.step == bytes && source.step == bytes);
  if (one_loop) return MoveCached(target, moved_by(0), count, bytes, lines);
  for (int64_t line = 0; line < lines.count; ++line) {
    const Runs from = moved_by(lines.source_offsets ? lines.source_offsets[line] : line);
    HWY_NAMESPACE::MoveRuns(target.From(0, line * lines.target_step), from, count, bytes);
  }
}

// Highway 1.0's own Compress copies its table for every vector below AVX-512.
template <typename D>
HWY_INLINE hn::Vec<D> CompressLanes(D d, hn::Vec<D> values, hn::Mask<D> keep) {
  if constexpr (hn::MaxLanes(D()) > 8) {
    return hn::Compress(values, keep);
  } else {
    uint8_t bits[8];
    hn::StoreMaskBits(d, keep, bits);
    const auto lanes =
        hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, D>(), kSetBits[bits[0]].data()));
    return hn::TableLookupLanes(values, hn::IndicesFromVec(d, lanes));
  }
}

template <typename T>
int64_t CompressElements(std::byte* target, const std::byte* source, const uint8_t* mask,
                         int64_t count) {
  int64_t kept = 0;
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  // Everything goes through 32-bit lanes, which every target and version of Highway compresses
  // well.
  using Lane = std::conditional_t<sizeof(T) == 8, uint32_t, T>;
  constexpr int64_t kParts = sizeof(T) / sizeof(Lane);
  const hn::ScalableTag<uint32_t> d;
  const hn::Rebind<Lane, decltype(d)> lanes;
  const hn::Repartition<std::conditional_t<kParts == 2, uint64_t, uint32_t>, decltype(d)> elements;
  const hn::Rebind<uint8_t, decltype(elements)> d8;
  const hn::Rebind<uint32_t, decltype(elements)> d32;
  for (constexpr int64_t kStep = hn::MaxLanes(elements); i + kStep <= count; i += kStep) {
    const auto flags = hn::PromoteTo(d32, hn::LoadU(d8, mask + i));
    const auto keep = [&]() HWY_ATTR {
      if constexpr (kParts == 2) {
        const auto wide = hn::PromoteTo(elements, flags);
        return hn::Ne(hn::BitCast(d, hn::Or(wide, hn::ShiftLeft<32>(wide))), hn::Zero(d));
      } else {
        return hn::Ne(flags, hn::Zero(d));
      }
    }();
    // Unless it is compressed in place, the source is read in bursts, which the hardware prefetcher
    // does not follow.
    if (source != target) Prefetch(source + i * sizeof(T) + kBytesInFlight);
    const auto values = hn::LoadU(lanes, reinterpret_cast<const Lane*>(source) + i * kParts);
    Lane* const to = reinterpret_cast<Lane*>(target) + kept * kParts;
    if constexpr (sizeof(Lane) == 4) {
      hn::StoreU(CompressLanes(d, values, keep), d, to);
    } else {
      hn::StoreU(hn::TruncateTo(lanes, CompressLanes(d, hn::PromoteTo(d, values), keep)), lanes,
                 to);
    }
    kept += static_cast<int64_t>(hn::CountTrue(d, keep) / kParts);
  }
#endif
  for (; i < count; ++i) {
    std::memmove(target + kept * sizeof(T), source + i * sizeof(T), sizeof(T));
    kept += mask[i] != 0 ? 1 : 0;
  }
  return kept;
}

int64_t Compress(std::byte* target, const std::byte* source, const uint8_t* mask, int64_t count,
                 int64_t width) {
  if (width == 1) return CompressElements<uint8_t>(target, source, mask, count);
  if (width == 2) return CompressElements<uint16_t>(target, source, mask, count);
  if (width == 4) return CompressElements<uint32_t>(target, source, mask, count);
  return CompressElements<uint64_t>(target, source, mask, count);
}

int64_t CountNonZero(const uint8_t* mask, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  int64_t total = 0;
  int64_t i = 0;
  for (constexpr int64_t kLanes = hn::MaxLanes(d); i + kLanes <= count; i += kLanes) {
    total += static_cast<int64_t>(hn::CountTrue(d, hn::Ne(hn::LoadU(d, mask + i), hn::Zero(d))));
  }
  for (; i < count; ++i) total += mask[i] != 0 ? 1 : 0;
  return total;
}

const char* VectorTarget() { return hwy::TargetName(HWY_TARGET); }

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(MoveRuns);
HWY_EXPORT(MoveLines);
HWY_EXPORT(Compress);
HWY_EXPORT(CountNonZero);
HWY_EXPORT(VectorTarget);

void MoveRuns(const Runs& target, const Runs& source, int64_t count, int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(MoveRuns)(target, source, count, bytes);
}

void MoveLines(const Runs& target, const Runs& source, int64_t count, int64_t bytes,
               const Lines& lines) {
  HWY_DYNAMIC_DISPATCH(MoveLines)(target, source, count, bytes, lines);
}

int64_t Compress(std::byte* target, const std::byte* source, const uint8_t* mask, int64_t count,
                 int64_t width) {
  return HWY_DYNAMIC_DISPATCH(Compress)(target, source, mask, count, width);
}

int64_t CountNonZero(const uint8_t* mask, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(CountNonZero)(mask, count);
}

const char* VectorTarget() { return HWY_DYNAMIC_DISPATCH(VectorTarget)(); }

}  // namespace tensorops
#endif
