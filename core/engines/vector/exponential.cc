// Math libraries use fused multiply-add where they can, so their last bits vary from one processor
// to the next. These functions use only plain arithmetic, in one order. They have no branches or
// tables, so that the compiler vectorises them for each target.
#include "core/engines/vector/exponential.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/exponential.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

template <typename T>
struct Format {
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr Bits kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  // From here up to its double, the floats are the integers.
  static constexpr T kWhole = Bits{1} << kFractionBits;
  // ln 2 in two parts. The first is short enough that its product with any exponent is exact.
  static constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42fefa38p-1;
  static constexpr T kLn2Low = kSingle ? 0x1.7f7d1cp-20 : 0x1.ef35793c7673p-45;
  // Past this, e^x is infinite and e^-x is 0.
  static constexpr T kExpLimit = kSingle ? 105 : 750;
};

// A number with twice the precision of T, as a sum that is not evaluated.
template <typename T>
struct Extended {
  T high;
  T low = 0;
};

// The exact sum. `larger` must be 0, or have no smaller an exponent than `smaller`.
template <typename T>
HWY_INLINE Extended<T> ExactSum(T larger, T smaller) {
  const T sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

// As above, for extended numbers, and to their precision.
HWY_INLINE Extended<double> Sum(Extended<double> larger, Extended<double> smaller) {
  const auto [high, low] = ExactSum(larger.high, smaller.high);
  return {high, low + (larger.low + smaller.low)};
}

// Dekker's method: the products of the factors' upper halves are exact.
HWY_INLINE Extended<double> Product(Extended<double> a, Extended<double> b) {
  constexpr uint64_t kUpperHalf = ~uint64_t{0} << 27;
  const auto a_upper = std::bit_cast<double>(std::bit_cast<uint64_t>(a.high) & kUpperHalf);
  const auto b_upper = std::bit_cast<double>(std::bit_cast<uint64_t>(b.high) & kUpperHalf);
  return ExactSum(a_upper * b_upper, a_upper * ((b.high - b_upper) + b.low) +
                                         ((a.high - a_upper) + a.low) * (b.high + b.low));
}

// Evaluates c[kFirst] + c[kFirst + 1] x + ... Its even and odd terms make two chains, whose
// latencies overlap.
template <auto kCoefficients, size_t kFirst = 0, size_t kStep = 1, typename T>
HWY_INLINE T Polynomial(T x) {
  if constexpr (kFirst + kStep >= kCoefficients.size()) {
    return kCoefficients[kFirst];
  } else if constexpr (kStep == 1) {
    return Polynomial<kCoefficients, kFirst, 2>(x * x) +
           x * Polynomial<kCoefficients, kFirst + 1, 2>(x * x);
  } else {
    return kCoefficients[kFirst] + x * Polynomial<kCoefficients, kFirst + kStep, kStep>(x);
  }
}

// The Taylor series of (e^r - 1 - r) / r^2: 1/2!, 1/3!, ...
template <typename T, size_t kTerms>
constexpr auto kExpSeries = [] {
  std::array<T, kTerms> series = {};
  double factorial = 1;
  for (size_t i = 0; i < kTerms; ++i) series[i] = 1 / (factorial *= i + 2);
  return series;
}();

// With s = (m - 1) / (m + 1), ln m is 2s + s^3 times this series in s^2: 2/3, 2/5, ...
template <typename T, size_t kTerms>
constexpr auto kLogSeries = [] {
  std::array<T, kTerms> series = {};
  for (size_t i = 0; i < kTerms; ++i) series[i] = 2.0 / (2 * i + 3);
  return series;
}();

// Takes x as k ln 2 + r, and gives 2^k e^r. `Result` is the type whose precision is needed.
template <typename Result, typename T>
HWY_INLINE T ExpOf(Extended<T> x) {
  using F = Format<T>;
  using Bits = F::Bits;
  // Adding this rounds to an integer, and leaves that in the sum's last bits.
  constexpr T kRounder = F::kWhole * 1.5;
  constexpr size_t kTerms = !Format<Result>::kSingle ? 12 : F::kSingle ? 6 : 8;
  const T bounded = std::min(std::max(x.high, -F::kExpLimit), F::kExpLimit);
  const T shifted = bounded * std::numbers::log2e_v<T> + kRounder;
  const T k = shifted - kRounder;
  const T r_high = bounded - k * F::kLn2High;
  const T r_low = x.low - k * F::kLn2Low;
  const T r = r_high + r_low;
  const auto [first_terms, error] = ExactSum(T{1}, r_high);
  const T near_one = first_terms + ((error + r_low) + r * r * Polynomial<kExpSeries<T, kTerms>>(r));
  // 2^k may be out of range where the result is not, so it is applied as two factors.
  const Bits exponents =
      std::bit_cast<Bits>(shifted) - std::bit_cast<Bits>(kRounder) + 2 * F::kBias;
  const Bits half = exponents / 2;
  return near_one * std::bit_cast<T>(half << F::kFractionBits) *
         std::bit_cast<T>((exponents - half) << F::kFractionBits);
}

template <typename T>
HWY_INLINE T Exp(T x) {
  return ExpOf<T>(Extended<T>{x});
}

// A positive finite number, as 2^k (1 + f) with 1 + f between sqrt(1/2) and sqrt(2).
template <typename T>
struct Factored {
  T k;
  T f;
};

template <typename T>
HWY_INLINE Factored<T> Factor(T x) {
  using F = Format<T>;
  using Bits = F::Bits;
  constexpr auto kLeast = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);
  constexpr Bits kFractionMask = (Bits{1} << F::kFractionBits) - 1;
  const bool subnormal = x < std::numeric_limits<T>::min();
  const Bits bits =
      std::bit_cast<Bits>(x * (subnormal ? F::kWhole : 1)) + (std::bit_cast<Bits>(T{1}) - kLeast);
  // AVX2 cannot convert 64-bit integers, so the exponent is read as the last bits of a float.
  const auto biased = std::bit_cast<T>((bits >> F::kFractionBits) | std::bit_cast<Bits>(F::kWhole));
  constexpr T kZeroExponent = F::kWhole + F::kBias;
  return {biased - (subnormal ? kZeroExponent + F::kFractionBits : kZeroExponent),
          std::bit_cast<T>((bits & kFractionMask) + kLeast) - 1};
}

// The logarithm of a positive finite number. `Result` is the type whose precision is needed.
template <typename Result, typename T>
HWY_INLINE T LogOfOrdinary(T x) {
  using F = Format<T>;
  constexpr size_t kTerms = !Format<Result>::kSingle ? 10 : F::kSingle ? 4 : 6;
  const auto [k, f] = Factor(x);
  const T s = f / (2 + f);
  const T z = s * s;
  // 2s is f - h + sh. In that form the rounding of s reaches only a small term.
  const T h = f * f / 2;
  const T small_terms = s * (h + z * Polynomial<kLogSeries<T, kTerms>>(z)) + k * F::kLn2Low;
  const auto [large_terms, error] = ExactSum(k * F::kLn2High, f);
  return large_terms + ((small_terms + error) - h);
}

// Gives `ordinary` unless x is one of the values at which the logarithm is not finite.
template <typename T>
HWY_INLINE T WithLogLimits(T x, T ordinary) {
  using F = Format<T>;
  const T not_positive = x == 0 ? -F::kInfinity : F::kNan;
  const T positive = x < F::kInfinity ? ordinary : F::kInfinity;
  return x > 0 ? positive : not_positive;
}

template <typename T>
HWY_INLINE T Log(T x) {
  return WithLogLimits(x, LogOfOrdinary<T>(x));
}

// The logarithm of a positive finite number to about 66 bits, as a power multiplies its error by up
// to 750.
HWY_INLINE Extended<double> ExtendedLog(double x) {
  using F = Format<double>;
  constexpr auto kSeries = kLogSeries<double, 12>;
  constexpr Extended<double> kTwoThirds = {2.0 / 3, 0x1p-53 / 3};
  constexpr Extended<double> kTwoFifths = {2.0 / 5, -0x1p-53 / 5};
  const auto [k, f] = Factor(x);
  const Extended<double> divisor = ExactSum(2.0, f);
  const double reciprocal = 1 / divisor.high;
  const double estimate = f * reciprocal;
  const Extended<double> nearly_f = Product({estimate}, divisor);
  const Extended<double> s = {estimate, ((f - nearly_f.high) - nearly_f.low) * reciprocal};
  const Extended<double> z = Product(s, s);
  const Extended<double> inner = Sum(kTwoFifths, {z.high * Polynomial<kSeries, 2>(z.high)});
  const Extended<double> tail = Product(Product(s, z), Sum(kTwoThirds, Product(z, inner)));
  const Extended<double> log_of_rest = Sum({2 * s.high, 2 * s.low}, tail);
  return Sum({k * F::kLn2High, k * F::kLn2Low}, log_of_rest);
}

// y ln x, for an x that is not negative.
HWY_INLINE Extended<double> LogOfPower(float x, float y) {
  return {y * WithLogLimits<double>(x, LogOfOrdinary<float, double>(x))};
}

HWY_INLINE Extended<double> LogOfPower(double x, double y) {
  const Extended<double> log = ExtendedLog(x);
  const Extended<double> product = Product({y}, log);
  // Far out of range the extended product may be NaN, and only the sign matters.
  const double rough = y * WithLogLimits(x, log.high);
  const bool in_range = std::abs(rough) < Format<double>::kExpLimit;
  return {in_range ? product.high : rough, in_range ? product.low : 0};
}

// Turns `power`, which is e^(y ln |x|), into x^y.
template <typename T>
HWY_INLINE T WithPowSpecialCases(T x, T y, T power) {
  const T magnitude = std::abs(x) == 1 && !std::isnan(y) ? 1 : power;
  const bool y_is_whole = std::nearbyint(y) == y;
  const bool y_is_odd = y_is_whole & (std::nearbyint(y / 2) * 2 != y);
  const T with_sign = std::copysign(magnitude, y_is_odd ? x : T{1});
  const bool is_complex = (x < 0) & (x > -Format<T>::kInfinity) & !y_is_whole;
  const T result = is_complex ? Format<T>::kNan : with_sign;
  return ((x == 1) | (y == 0)) ? 1 : result;
}

constexpr int64_t kPowBlock = 128;

// One loop for all of this would be too long for the processor to overlap its iterations.
template <typename T>
void FloatPow(std::byte* result, const std::byte* const* operands, int64_t count) {
  for (int64_t first = 0; first < count; first += kPowBlock) {
    const int64_t size = std::min(kPowBlock, count - first);
    const T* const x = reinterpret_cast<const T*>(operands[0]) + first;
    const T* const y = reinterpret_cast<const T*>(operands[1]) + first;
    double highs[kPowBlock];
    double lows[kPowBlock];
    T powers[kPowBlock];
    for (int64_t i = 0; i < size; ++i) {
      const Extended<double> log = LogOfPower(std::abs(x[i]), y[i]);
      highs[i] = log.high;
      lows[i] = log.low;
    }
    for (int64_t i = 0; i < size; ++i) {
      powers[i] = static_cast<T>(ExpOf<T>(Extended<double>{highs[i], lows[i]}));
    }
    for (int64_t i = 0; i < size; ++i) powers[i] = WithPowSpecialCases(x[i], y[i], powers[i]);
    std::copy_n(powers, size, reinterpret_cast<T*>(result) + first);
  }
}

// Squares and multiplies. A block of elements takes each bit of their exponents together, so that
// the inner loop is over the elements.
template <typename T>
void IntegerPow(std::byte* result, const std::byte* const* operands, int64_t count) {
  using Bits = std::make_unsigned_t<T>;
  using Wrapping = std::common_type_t<Bits, unsigned>;
  for (int64_t first = 0; first < count; first += kPowBlock) {
    const int64_t size = std::min(kPowBlock, count - first);
    const T* const x = reinterpret_cast<const T*>(operands[0]) + first;
    const T* const y = reinterpret_cast<const T*>(operands[1]) + first;
    Bits squares[kPowBlock];
    Bits exponents[kPowBlock];
    Bits powers[kPowBlock];
    Bits bits_left = 0;
    for (int64_t i = 0; i < size; ++i) {
      squares[i] = x[i];
      // Only 1 and -1 have whole reciprocals, and their powers depend on the exponent's last bit.
      const bool inverts = std::cmp_less(y[i], 0);
      exponents[i] = inverts ? y[i] & 1 : y[i];
      powers[i] = (inverts & (x[i] != 1) & (x[i] != static_cast<T>(-1))) ? 0 : 1;
      bits_left |= exponents[i];
    }
    for (; bits_left != 0; bits_left >>= 1) {
      for (int64_t i = 0; i < size; ++i) {
        const Wrapping square = squares[i];
        powers[i] *= (exponents[i] & 1) != 0 ? square : 1;
        squares[i] = square * square;
        exponents[i] >>= 1;
      }
    }
    std::copy_n(powers, size, reinterpret_cast<Bits*>(result) + first);
  }
}

template <typename T>
ElementwiseLoop ExponentialLoopFor(Opcode op) {
  if constexpr (std::is_floating_point_v<T>) {
    if (op == Opcode::kExp) return Unary<T, Exp<T>>;
    if (op == Opcode::kLog) return Unary<T, Log<T>>;
    if (op == Opcode::kPow) return FloatPow<T>;
  } else if constexpr (IntegerElement<T>) {
    if (op == Opcode::kPow) return IntegerPow<T>;
  }
  return nullptr;
}

ElementwiseLoop FindExponentialLoop(Opcode op, Dtype dtype) {
  return VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR { return ExponentialLoopFor<T>(op); });
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindExponentialLoop);

ElementwiseLoop FindExponentialLoop(Opcode op, Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(FindExponentialLoop)(op, dtype);
}

}  // namespace tensorops
#endif
