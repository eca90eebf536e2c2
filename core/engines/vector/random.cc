// The logarithm and sine are series here, as libm's last bits differ from one machine to the next.
#include "core/engines/vector/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/engines/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/random.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

constexpr uint64_t kMantissa = (uint64_t{1} << 52) - 1;

// SplitMix64's output function.
HWY_INLINE uint64_t Mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

HWY_INLINE uint64_t BitsAt(uint64_t key, uint64_t position) {
  return Mix(key + (position + 1) * 0x9e3779b97f4a7c15);
}

// The top 52 bits, as a value in [0, 1).
HWY_INLINE double Fraction(uint64_t bits) {
  return std::bit_cast<double>(bits >> 12 | std::bit_cast<uint64_t>(1.0)) - 1;
}

// For x = m * 2^e with m near 1: e * ln 2 + 2 * atanh((m - 1) / (m + 1)).
HWY_INLINE double Log(double x) {
  constexpr auto kLeastM = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  const uint64_t bits = std::bit_cast<uint64_t>(x) + (std::bit_cast<uint64_t>(1.0) - kLeastM);
  const double e = static_cast<int32_t>(bits >> 52) - 1023;
  const auto m = std::bit_cast<double>((bits & kMantissa) + kLeastM);
  const double s = (m - 1) / (m + 1);
  double series = 0;
  HWY_UNROLL(10)
  for (int n = 19; n >= 1; n -= 2) series = series * (s * s) + 1.0 / n;
  return e * std::numbers::ln2 + 2 * s * series;
}

// For |x| <= pi / 2.
HWY_INLINE double Sine(double x) {
  double series = 1;
  HWY_UNROLL(10)
  for (int n = 20; n >= 2; n -= 2) series = 1 - series * (x * x) * (1.0 / (n * (n + 1)));
  return x * series;
}

void RandomBits(uint64_t* values, uint64_t seed, uint64_t first_position, int64_t count) {
  const uint64_t key = Mix(seed);
  for (int64_t i = 0; i < count; ++i) values[i] = BitsAt(key, first_position + i);
}

void RandomUniform(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                   double shift, double scale, double least, double most) {
  const uint64_t key = Mix(seed);
  for (int64_t i = 0; i < count; ++i) {
    const double value = shift + scale * Fraction(BitsAt(key, first_position + i));
    values[i] = std::min(std::max(value, least), most);
  }
}

// The Box-Muller transform. Half a turn of the sine takes each value as often as a whole turn does.
void RandomNormal(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                  double shift, double scale) {
  const uint64_t radius_key = Mix(seed);
  const uint64_t angle_key = Mix(~radius_key);
  for (int64_t i = 0; i < count; ++i) {
    const double radius = std::sqrt(-2 * Log(1 - Fraction(BitsAt(radius_key, first_position + i))));
    const double angle = std::numbers::pi * (Fraction(BitsAt(angle_key, first_position + i)) - 0.5);
    values[i] = shift + scale * (radius * Sine(angle));
  }
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(RandomBits);
HWY_EXPORT(RandomUniform);
HWY_EXPORT(RandomNormal);

void RandomBits(uint64_t* values, uint64_t seed, uint64_t first_position, int64_t count) {
  HWY_DYNAMIC_DISPATCH(RandomBits)(values, seed, first_position, count);
}

void RandomUniform(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                   double shift, double scale, double least, double most) {
  HWY_DYNAMIC_DISPATCH(RandomUniform)
  (values, seed, first_position, count, shift, scale, least, most);
}

void RandomNormal(double* values, uint64_t seed, uint64_t first_position, int64_t count,
                  double shift, double scale) {
  HWY_DYNAMIC_DISPATCH(RandomNormal)(values, seed, first_position, count, shift, scale);
}

}  // namespace tensorops
#endif
