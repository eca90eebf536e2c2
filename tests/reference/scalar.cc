#include "tests/reference/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>

namespace tensorops::reference {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64,
              "64-bit integers must reach Round unrounded");

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The exponent of the last place of `value`, which is finite and not zero.
int LastPlace(long double value, const FloatFormat& format) {
  return std::max(std::ilogb(value), 1 - format.bias()) - format.fraction_bits;
}

// To nearest, with ties to even.
double Round(long double value, const FloatFormat& format) {
  if (value == 0 || !std::isfinite(value)) return static_cast<double>(value);
  const int place = LastPlace(value, format);
  const long double rounded = std::scalbn(std::rint(std::scalbn(value, -place)), place);
  if (rounded != 0 && std::ilogb(rounded) > format.bias())
    return value < 0 ? -kInfinity : kInfinity;
  return static_cast<double>(rounded);
}

double Decode(uint64_t bits, const FloatFormat& format) {
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const int all_ones = (1 << format.exponent_bits) - 1;
  const uint64_t fraction = bits & (one - 1);
  const int exponent = static_cast<int>(bits >> format.fraction_bits) & all_ones;
  const double sign = (bits >> (format.fraction_bits + format.exponent_bits)) != 0 ? -1 : 1;
  if (exponent == all_ones) return fraction == 0 ? sign * kInfinity : std::nan("");
  return sign * std::ldexp(static_cast<double>(exponent == 0 ? fraction : one + fraction),
                           std::max(exponent, 1) - format.bias() - format.fraction_bits);
}

uint64_t Encode(double value, const FloatFormat& format) {
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const uint64_t infinity = ((uint64_t{1} << format.exponent_bits) - 1) * one;
  const uint64_t sign = std::signbit(value) ? one << format.exponent_bits : 0;
  if (std::isnan(value)) return infinity | one / 2;
  if (std::isinf(value)) return sign | infinity;
  if (value == 0) return sign;
  // A normal value's leading one carries into the exponent field.
  const int place = LastPlace(value, format);
  const auto significand = static_cast<uint64_t>(std::ldexp(std::fabs(value), -place));
  return sign | ((place + format.fraction_bits + format.bias() - 1) * one + significand);
}

int64_t PartSize(Dtype dtype) { return SizeOf(dtype) / (IsComplex(dtype) ? 2 : 1); }

}  // namespace

FloatFormat FormatOf(Dtype dtype) {
  if (dtype == Dtype::kF16) return {5, 10};
  if (dtype == Dtype::kBF16) return {8, 7};
  return PartSize(dtype) == 4 ? FloatFormat{8, 23} : FloatFormat{11, 52};
}

Integer Lowest(Dtype dtype) {
  return KindOf(dtype) == DtypeKind::kSigned ? -(Integer{1} << (8 * SizeOf(dtype) - 1)) : 0;
}

Integer Highest(Dtype dtype) {
  return dtype == Dtype::kBool ? 1 : Lowest(dtype) + (Integer{1} << (8 * SizeOf(dtype))) - 1;
}

Scalar FromInteger(Dtype dtype, Integer value) {
  if (IsInexact(dtype)) return FromFloat(dtype, static_cast<long double>(value));
  if (dtype == Dtype::kBool) return {.integer = value != 0 ? 1 : 0, .dtype = dtype};
  const Integer lowest = Lowest(dtype);
  return {.integer = lowest + ((value - lowest) & (Highest(dtype) - lowest)), .dtype = dtype};
}

Scalar FromFloat(Dtype dtype, long double real, long double imag) {
  if (dtype == Dtype::kBool) return FromInteger(dtype, real != 0 || imag != 0 ? 1 : 0);
  if (IsInteger(dtype)) {
    if (std::isnan(real)) return Zero(dtype);
    const long double saturated = std::clamp(real, static_cast<long double>(Lowest(dtype)),
                                             static_cast<long double>(Highest(dtype)));
    return FromInteger(dtype, static_cast<Integer>(saturated));
  }
  const FloatFormat format = FormatOf(dtype);
  return {.real = Round(real, format),
          .imag = IsComplex(dtype) ? Round(imag, format) : 0,
          .dtype = dtype};
}

Scalar ConvertTo(Dtype dtype, const Scalar& value) {
  if (value.dtype == dtype) return value;
  return IsInexact(value.dtype) ? FromFloat(dtype, value.real, value.imag)
                                : FromInteger(dtype, value.integer);
}

Scalar Load(Dtype dtype, const std::byte* bytes) {
  const auto part = [&](int index) {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes + index * PartSize(dtype), PartSize(dtype));
    return bits;
  };
  // A bool keeps its byte, so that one other than 0 or 1 shows as a difference.
  if (dtype == Dtype::kBool) return {.integer = part(0), .dtype = dtype};
  if (IsInteger(dtype)) return FromInteger(dtype, part(0));
  return {.real = Decode(part(0), FormatOf(dtype)),
          .imag = IsComplex(dtype) ? Decode(part(1), FormatOf(dtype)) : 0,
          .dtype = dtype};
}

void Store(const Scalar& value, std::byte* bytes) {
  const Dtype dtype = value.dtype;
  const auto put = [&](int index, uint64_t bits) {
    std::memcpy(bytes + index * PartSize(dtype), &bits, PartSize(dtype));
  };
  put(0, IsInexact(dtype) ? Encode(value.real, FormatOf(dtype))
                          : static_cast<uint64_t>(value.integer));
  if (IsComplex(dtype)) put(1, Encode(value.imag, FormatOf(dtype)));
}

bool IsNan(const Scalar& value) { return std::isnan(value.real) || std::isnan(value.imag); }

bool IsNonZero(const Scalar& value) {
  return value.integer != 0 || value.real != 0 || value.imag != 0;
}

bool Identical(const Scalar& a, const Scalar& b) {
  const auto same = [](double x, double y) { return x == y && std::signbit(x) == std::signbit(y); };
  if (a.dtype != b.dtype) return false;
  if (IsNan(a) || IsNan(b)) return IsNan(a) && IsNan(b);
  return a.integer == b.integer && same(a.real, b.real) && same(a.imag, b.imag);
}

std::string ToString(const Scalar& value) {
  std::ostringstream text;
  text.precision(IsInexact(value.dtype) ? FormatOf(value.dtype).fraction_bits * 3 / 10 + 3 : 20);
  text << (IsInexact(value.dtype) ? value.real : static_cast<long double>(value.integer));
  if (IsComplex(value.dtype)) text << std::showpos << value.imag << "i";
  return text.str();
}

}  // namespace tensorops::reference
