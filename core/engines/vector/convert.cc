// Not every pair of dtypes has a loop of its own. Halves are converted by way of f32, and complex
// values by way of their parts' real dtype.
#include "core/engines/vector/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/engines/vector/half.h"
#include "core/engines/vector/prefetch.h"
#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/convert.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

template <typename To, typename From>
HWY_INLINE To Saturate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLeast = static_cast<From>(Limits::min());
  constexpr From kPastGreatest = static_cast<From>((Limits::max() >> 1) + 1) * 2;
  const bool fits = value >= kLeast && value < kPastGreatest;
  const To truncated = static_cast<To>(fits ? value : From{0});
  const To floored = value < kLeast ? Limits::min() : truncated;
  return value >= kPastGreatest ? Limits::max() : floored;
}

// Rounds to odd: an inexact result has its last bit set. Rounding that again to a narrower format
// gives the same value as rounding once would.
HWY_INLINE float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  const uint32_t truncated = bits - (std::abs(double{nearest}) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(double{nearest} == value ? bits : truncated | 1);
}

template <IntegerElement T>
HWY_INLINE float RoundToOdd(T value) {
  if constexpr (sizeof(T) == 8) {
    constexpr T kLost = 0x7ff;  // The bits that a double may have no room for.
    const T high = value >> 53;
    if (high != 0 && high != T(-1) && (value & kLost) != 0) value = (value & ~kLost) | (kLost + 1);
  }
  return RoundToOdd(static_cast<double>(value));
}

template <typename To, typename From>
HWY_INLINE To Cast(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return !(value == From{});
  } else if constexpr (std::is_same_v<From, BF16>) {
    return std::bit_cast<float>(uint32_t{value.bits} << 16);
  } else if constexpr (std::is_same_v<To, BF16>) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t nearest_even = bits + 0x7fff + (bits >> 16 & 1);
    return {static_cast<uint16_t>((std::isnan(value) ? bits | 0x400000 : nearest_even) >> 16)};
  } else if constexpr (ComplexElement<From>) {
    return value.re;
  } else if constexpr (ComplexElement<To>) {
    return {value, 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return Saturate<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <typename To, typename From>
HWY_NOINLINE void CastAll(To* HWY_RESTRICT to, const From* HWY_RESTRICT from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = Cast<To>(from[i]);
}

template <typename D>
HWY_INLINE int64_t WidenLanes(D d, float* to, const F16* from, int64_t i, int64_t count) {
  for (constexpr int64_t kLanes = hn::MaxLanes(D()); i + kLanes <= count; i += kLanes) {
    hn::StoreU(LoadAs<F16>(d, reinterpret_cast<const std::byte*>(from + i)), d, to + i);
  }
  return i;
}

template <typename D>
HWY_INLINE int64_t NarrowLanes(D d, F16* to, const float* from, int64_t i, int64_t count) {
  const hn::Rebind<hwy::float16_t, D> half;
  const hn::Rebind<uint16_t, D> bits;
  for (constexpr int64_t kLanes = hn::MaxLanes(D()); i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::BitCast(bits, hn::DemoteTo(half, hn::LoadU(d, from + i))), bits, &to[i].bits);
  }
  return i;
}

template <typename To, typename From>
void Convert(To* to, const From* from, int64_t count);

// Converts a block at a time: first(stage, from, n), and then from the stage to `to`.
template <typename Stage, typename To, typename From, typename First>
HWY_INLINE void ConvertThrough(To* to, const From* from, int64_t count, First first) {
  constexpr int64_t kStaged = 512;
  HWY_ALIGN_MAX Stage stage[kStaged];
  for (int64_t at = 0; at < count; at += kStaged) {
    const int64_t size = std::min(kStaged, count - at);
    first(stage, from + at, size);
    Convert(to + at, stage, size);
  }
}

template <typename From>
HWY_NOINLINE void RoundAllToOdd(float* HWY_RESTRICT to, const From* HWY_RESTRICT from,
                                int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = RoundToOdd(from[i]);
}

// Converts floats to integers of To's range, with saturation, and stores them as i32. `From` must
// hold both ends of that range exactly. The compiler's own code for this is three times as long.
template <typename To, typename From>
HWY_NOINLINE void SaturateAll(int32_t* HWY_RESTRICT to, const From* HWY_RESTRICT from,
                              int64_t count) {
  const hn::ScalableTag<From> d;
  const hn::Rebind<int32_t, decltype(d)> whole;
  int64_t i = 0;
  for (constexpr int64_t kLanes = hn::MaxLanes(d); i + kLanes <= count; i += kLanes) {
    const auto value = hn::LoadU(d, from + i);
    const auto clamped = hn::Clamp(
        hn::IfThenElseZero(value == value, value),  // NOLINT(misc-redundant-expression)
        hn::Set(d, std::numeric_limits<To>::min()), hn::Set(d, std::numeric_limits<To>::max()));
    if constexpr (sizeof(From) == 8) {
      // Truncate first: Highway's scalar DemoteTo rounds down just above the least i32.
      hn::StoreU(hn::DemoteTo(whole, hn::Trunc(clamped)), whole, to + i);
    } else {
      hn::StoreU(hn::ConvertTo(whole, clamped), whole, to + i);
    }
  }
  HWY_UNROLL(1)
  for (; i < count; ++i) to[i] = Saturate<To>(from[i]);  // NOLINT(bugprone-signed-char-misuse)
}

template <typename To, typename From>
HWY_NOINLINE void Convert(To* to, const From* from, int64_t count) {
  constexpr bool kFromFloat = std::is_same_v<From, float>;
  constexpr bool kToFloat = std::is_same_v<To, float>;
  const hn::ScalableTag<float> full;
  const hn::CappedTag<float, 1> single;
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, count * sizeof(To));
  } else if constexpr (std::is_same_v<From, bool>) {
    Convert(to, reinterpret_cast<const uint8_t*>(from), count);
  } else if constexpr (IntegerElement<From> && IntegerElement<To> && std::is_signed_v<To>) {
    Convert(reinterpret_cast<std::make_unsigned_t<To>*>(to), from, count);
  } else if constexpr (std::is_same_v<From, F16> && kToFloat) {
    if constexpr (!kNativeF16) return WidenF16(to, from, count);
    WidenLanes(single, to, from, WidenLanes(full, to, from, 0, count), count);
  } else if constexpr (std::is_same_v<To, F16> && kFromFloat) {
    if constexpr (!kNativeF16) return NarrowToF16(to, from, count);
    NarrowLanes(single, to, from, NarrowLanes(full, to, from, 0, count), count);
  } else if constexpr (HalfElement<From> && !kToFloat) {
    ConvertThrough<float>(to, from, count, Convert<float, From>);
  } else if constexpr (ComplexElement<From> && ComplexElement<To>) {
    Convert(&to->re, &from->re, 2 * count);
  } else if constexpr (ComplexElement<From>) {
    using Part = typename From::Part;
    if constexpr (std::is_same_v<To, bool> || std::is_same_v<To, Part>) {
      CastAll(to, from, count);
    } else {
      ConvertThrough<Part>(to, from, count, CastAll<Part, From>);
    }
  } else if constexpr (ComplexElement<To>) {
    using Part = typename To::Part;
    if constexpr (std::is_same_v<From, Part>) {
      CastAll(to, from, count);
    } else {
      ConvertThrough<Part>(to, from, count, Convert<Part, From>);
    }
  } else if constexpr (std::is_same_v<To, int32_t> && std::is_same_v<From, double>) {
    SaturateAll<To>(to, from, count);
  } else if constexpr (IntegerElement<To> && sizeof(To) <= 2 && std::is_floating_point_v<From>) {
    ConvertThrough<int32_t>(to, from, count, SaturateAll<To, From>);
  } else if constexpr (HalfElement<To> &&
                       (sizeof(From) <= 2 || (std::is_same_v<To, F16> && IntegerElement<From>))) {
    // Nothing is rounded twice here: an integer that f32 would round overflows f16 anyway.
    ConvertThrough<float>(to, from, count, Convert<float, From>);
  } else if constexpr (HalfElement<To> && !kFromFloat) {
    ConvertThrough<float>(to, from, count, RoundAllToOdd<From>);
  } else {
    CastAll(to, from, count);
  }
}

constexpr int64_t kBlock = 16;

template <typename To, typename From>
HWY_INLINE void ConvertBlock(To* HWY_RESTRICT to, const From* HWY_RESTRICT from) {
  if constexpr (std::is_same_v<From, F16>) {
    WidenLanes(hn::CappedTag<float, kBlock>(), to, from, 0, kBlock);
  } else if constexpr (std::is_same_v<To, F16>) {
    NarrowLanes(hn::CappedTag<float, kBlock>(), to, from, 0, kBlock);
  } else {
    HWY_UNROLL(1)
    for (int64_t i = 0; i < kBlock; ++i) to[i] = Cast<To>(from[i]);
  }
}

// Converts runs of at least kBlock elements. The last block of a run overlaps the one before.
template <typename To, typename From>
void ConvertRuns(const Runs& target, const Runs& source, int64_t count, int64_t length) {
  ForEachRun<false>(target, source, count, length * 2,
                    [=](std::byte* to, const std::byte* from, auto fetch) HWY_ATTR {
                      const auto convert = [&](int64_t at) HWY_ATTR {
                        fetch(at * 2);
                        ConvertBlock(reinterpret_cast<To*>(to) + at,
                                     reinterpret_cast<const From*>(from) + at);
                      };
                      for (int64_t at = 0; at + kBlock < length; at += kBlock) convert(at);
                      convert(length - kBlock);
                    });
}

bool TryConvertRuns(Dtype to, const Runs& target, Dtype from, const Runs& source, int64_t count,
                    int64_t length) {
  const bool widens = to == Dtype::kF32 && IsHalf(from);
  const bool narrows = from == Dtype::kF32 && IsHalf(to);
  if (!kNativeF16 || length < kBlock || !(widens || narrows)) return false;
  if constexpr (kNativeF16) {
    const auto widen = from == Dtype::kF16 ? ConvertRuns<float, F16> : ConvertRuns<float, BF16>;
    const auto narrow = to == Dtype::kF16 ? ConvertRuns<F16, float> : ConvertRuns<BF16, float>;
    (widens ? widen : narrow)(target, source, count, length);
  }
  return true;
}

void ConvertElements(Dtype to, std::byte* target, Dtype from, const std::byte* source,
                     int64_t count) {
  VisitDtype(to, [&]<typename To>(To) HWY_ATTR {
    VisitDtype(from, [&]<typename From>(From) HWY_ATTR {
      Convert(reinterpret_cast<To*>(target), reinterpret_cast<const From*>(source), count);
    });
  });
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(ConvertElements);
HWY_EXPORT(TryConvertRuns);

bool TryConvertRuns(Dtype to, const Runs& target, Dtype from, const Runs& source, int64_t count,
                    int64_t length) {
  return HWY_DYNAMIC_DISPATCH(TryConvertRuns)(to, target, from, source, count, length);
}

void ConvertElements(Dtype to, std::byte* target, Dtype from, const std::byte* source,
                     int64_t count) {
  HWY_DYNAMIC_DISPATCH(ConvertElements)(to, target, from, source, count);
}

}  // namespace tensorops
#endif
