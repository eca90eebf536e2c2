// What each built-in combiner does to two values. Compiled once for each Highway target.
//
// A combiner has a `Lane` type and Apply(old, new), which takes Highway vectors or, if
// `kScalarOnly`, single Lane values.
#if defined(TENSOROPS_COMBINERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSOROPS_COMBINERS_INL_H_
#undef TENSOROPS_COMBINERS_INL_H_
#else
#define TENSOROPS_COMBINERS_INL_H_
#endif

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/tensor/element.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T, bool kIsScalarOnly = false,
          bool kIsScalarIfSingle = kIsScalarOnly || std::is_integral_v<T>>
struct CombinerTraits {
  using Lane = T;
  static constexpr bool kScalarOnly = kIsScalarOnly;
  // Whether a single element is combined as a scalar. For integers that is faster than a vector of
  // one lane.
  static constexpr bool kScalarIfSingle = kIsScalarIfSingle;
  // Whether the result is one of the two values, so that neither order nor repetition matters.
  static constexpr bool kIsMinMax = false;
};

template <typename T>
struct Add : CombinerTraits<T, sizeof(T) == 16> {
  static HWY_INLINE auto Apply(auto a, auto b) { return a + b; }
};

template <typename T>
struct Subtract : CombinerTraits<T> {
  static HWY_INLINE auto Apply(auto a, auto b) { return a - b; }
};

// Not every target multiplies 8-bit and 64-bit lanes.
template <typename T>
constexpr bool kMultipliesAsScalar = std::is_integral_v<T> && (sizeof(T) == 1 || sizeof(T) == 8);

template <typename T>
struct Multiply : CombinerTraits<T, kMultipliesAsScalar<T>, kMultipliesAsScalar<T>> {
  template <typename V>
  static HWY_INLINE V Apply(V a, V b) {
    return static_cast<V>(a * b);
  }
};

template <typename T>
struct Multiply<Complex<T>> : CombinerTraits<Complex<T>, true> {
  // Not inlined: GCC's vectoriser fuses these products whatever -ffp-contract says.
  static HWY_NOINLINE T Cross(T a, T b, T c, T d) { return a * b + c * d; }
  static HWY_INLINE Complex<T> Apply(Complex<T> a, Complex<T> b) {
    return {Cross(a.re, b.re, -a.im, b.im), Cross(a.re, b.im, a.im, b.re)};
  }
};

template <typename T>
struct And : CombinerTraits<T> {
  static HWY_INLINE auto Apply(auto a, auto b) { return a & b; }
};

template <typename T>
struct Or : CombinerTraits<T> {
  static HWY_INLINE auto Apply(auto a, auto b) { return a | b; }
};

template <typename T>
struct Xor : CombinerTraits<T> {
  static HWY_INLINE auto Apply(auto a, auto b) { return a ^ b; }
};

// The greater or the lesser value. A NaN wins, and -0 is below +0.
template <typename T, bool kMax>
struct MinMax : CombinerTraits<T> {
  static constexpr bool kIsMinMax = true;

  // For vectors of floats. On a tie or a NaN it gives `second`, as x86's own instructions do.
  static HWY_INLINE auto Pick(auto first, auto second) {
    if constexpr ((HWY_TARGET & (HWY_AVX3 | HWY_AVX2)) != 0)
      return kMax ? hn::Max(first, second) : hn::Min(first, second);
    return hn::IfThenElse(kMax ? hn::Gt(first, second) : hn::Lt(first, second), first, second);
  }

  static HWY_INLINE auto Apply(auto a, auto b) {
    if constexpr (std::is_integral_v<decltype(a)>) {
      return kMax == (a < b) ? b : a;
    } else if constexpr (std::is_integral_v<T>) {
      return kMax ? hn::Max(a, b) : hn::Min(a, b);
    } else {
      // Calling Pick both ways gives both values of a tie or a NaN. OR-ing their bits keeps a NaN a
      // NaN, and gives -0 for the min of two zeros. For the max, the sign bits are AND-ed instead.
      const auto one = Pick(a, b);
      const auto other = Pick(b, a);
      const auto either = hn::Or(one, other);
      if constexpr (!kMax) return either;
      return hn::Xor(either, hn::And(hn::Xor(one, other), hn::SignBit(hn::DFromV<decltype(a)>())));
    }
  }
};

// Halves are compared as integers. Those of one sign are in order of magnitude, with the NaNs last,
// and a positive one is the greater as signed but the lesser as unsigned.
template <HalfElement T, bool kMax>
struct MinMax<T, kMax> : CombinerTraits<int16_t, false, false> {
  static constexpr bool kIsMinMax = true;

  static HWY_INLINE auto Apply(auto a, auto b) {
    const hn::DFromV<decltype(a)> d;
    const hn::RebindToUnsigned<decltype(d)> bits;
    const auto positive = hn::Max(a, b);
    const auto negative = hn::BitCast(d, hn::Max(hn::BitCast(bits, a), hn::BitCast(bits, b)));
    const auto wanted = kMax ? positive : negative;
    const auto picked = hn::IfThenElse(
        kMax ? hn::Gt(wanted, hn::Set(d, -1)) : hn::Lt(wanted, hn::Zero(d)), wanted, hn::Min(a, b));
    const auto other = kMax ? negative : positive;
    const auto magnitude = kMax ? hn::Xor(other, hn::Set(d, INT16_MIN)) : other;
    return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, T::kInfinity)), other, picked);
  }
};

template <typename T, bool kMax>
struct MinMax<Complex<T>, kMax> : CombinerTraits<Complex<T>, true> {
  static HWY_INLINE Complex<T> Apply(Complex<T> a, Complex<T> b) {
    if (std::isnan(a.re) || std::isnan(a.im)) return a;
    if (std::isnan(b.re) || std::isnan(b.im)) return b;
    const auto signs = [](Complex<T> z) HWY_ATTR {
      return Complex<T>{std::copysign(T{1}, z.re), std::copysign(T{1}, z.im)};
    };
    const bool below = a == b ? signs(a) < signs(b) : a < b;
    return below == kMax ? b : a;
  }
};

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
