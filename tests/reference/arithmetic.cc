// Floats are computed as doubles and then rounded. A double has more than twice the precision of
// the narrower formats, so this gives their correctly rounded result.
#include <cmath>
#include <compare>
#include <cstdlib>
#include <utility>

#include "tests/reference/scalar.h"

namespace tensorops::reference {
namespace {

Scalar Bool(bool value) { return FromInteger(Dtype::kBool, value ? 1 : 0); }

std::partial_ordering Compare(const Scalar& a, const Scalar& b) {
  if (IsNan(a) || IsNan(b)) return std::partial_ordering::unordered;
  if (!IsInexact(a.dtype)) return a.integer <=> b.integer;
  return a.real != b.real ? a.real <=> b.real : a.imag <=> b.imag;
}

// The order of MIN and MAX: among equal values, -0 comes before +0.
bool Precedes(const Scalar& a, const Scalar& b) {
  if (std::is_neq(Compare(a, b))) return std::is_lt(Compare(a, b));
  if (std::signbit(a.real) != std::signbit(b.real)) return std::signbit(a.real);
  return std::signbit(a.imag) && !std::signbit(b.imag);
}

Integer FloorQuotient(Integer a, Integer b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

// Modulo 2^64. A negative exponent gives the reciprocal, truncated.
Integer IntegerPower(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? IntegerPower(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<uint64_t>(IntegerPower(base, exponent / 2));
  return root * root * static_cast<uint64_t>(exponent % 2 == 1 ? base : 1);
}

// Python's divmod, which NumPy follows. Each step rounds to the dtype, or for halves to f32.
std::pair<double, double> FloatDivmod(Dtype dtype, double a, double b) {
  const auto rounded = [&](double x) {
    return FromFloat(IsHalf(dtype) ? Dtype::kF32 : dtype, x).real;
  };
  double remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  double quotient = rounded(rounded(a - remainder) / b);
  if (remainder == 0) {
    remainder = std::copysign(0.0, b);
  } else if ((remainder < 0) != (b < 0)) {
    remainder = rounded(remainder + b);
    quotient = rounded(quotient - 1);
  }
  if (quotient == 0) return {std::copysign(0.0, a / b), remainder};
  const double below = std::floor(quotient);
  return {quotient - below > 0.5 ? below + 1 : below, remainder};
}

Integer ComputeInteger(Opcode op, Integer a, Integer b, int64_t width) {
  const bool shifts_all_out = b < 0 || b >= width;
  switch (op) {
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Opcode::kDivide:
      return b == 0 ? -1 : a / b;
    case Opcode::kFloorDivide:
      return b == 0 ? 0 : FloorQuotient(a, b);
    case Opcode::kRemainder:
      return b == 0 ? 0 : a - b * FloorQuotient(a, b);
    case Opcode::kPow:
      return IntegerPower(a, b);
    case Opcode::kAnd:
      return a & b;
    case Opcode::kOr:
      return a | b;
    case Opcode::kXor:
      return a ^ b;
    case Opcode::kShiftLeft:
      return shifts_all_out ? 0 : static_cast<uint64_t>(a) << b;
    case Opcode::kShiftRight:
      return a >> (shifts_all_out ? width : b);
    default:
      std::abort();
  }
}

Scalar ComputeFloat(Opcode op, const Scalar& a, const Scalar& b) {
  const Dtype dtype = a.dtype;
  const auto times = [&](double x, double y) { return FromFloat(dtype, x * y).real; };
  switch (op) {
    case Opcode::kAdd:
      return FromFloat(dtype, a.real + b.real, a.imag + b.imag);
    case Opcode::kSubtract:
      return FromFloat(dtype, a.real - b.real, a.imag - b.imag);
    case Opcode::kMultiply:
      if (!IsComplex(dtype)) return FromFloat(dtype, a.real * b.real);
      return FromFloat(dtype, times(a.real, b.real) - times(a.imag, b.imag),
                       times(a.real, b.imag) + times(a.imag, b.real));
    case Opcode::kDivide: {
      if (!IsComplex(dtype)) return FromFloat(dtype, a.real / b.real);
      // The protocol leaves the rounding of a complex quotient open.
      const auto quotient =
          std::complex<long double>(a.real, a.imag) / std::complex<long double>(b.real, b.imag);
      return FromFloat(dtype, quotient.real(), quotient.imag());
    }
    case Opcode::kFloorDivide:
      return FromFloat(dtype, FloatDivmod(dtype, a.real, b.real).first);
    case Opcode::kRemainder:
      return FromFloat(dtype, FloatDivmod(dtype, a.real, b.real).second);
    case Opcode::kPow:
      return FromFloat(dtype, std::pow(static_cast<long double>(a.real), b.real));
    default:
      std::abort();
  }
}

}  // namespace

Scalar Compute(Opcode op, const Scalar& a) {
  const Dtype dtype = a.dtype;
  switch (op) {
    case Opcode::kNegate:
      return IsInexact(dtype) ? FromFloat(dtype, -a.real, -a.imag) : FromInteger(dtype, -a.integer);
    case Opcode::kAbs:
      return a.integer < 0 || std::signbit(a.real) ? Compute(Opcode::kNegate, a) : a;
    case Opcode::kSqrt:
      return FromFloat(dtype, std::sqrt(a.real));
    case Opcode::kExp:
      return FromFloat(dtype, std::exp(static_cast<long double>(a.real)));
    case Opcode::kLog:
      return FromFloat(dtype, std::log(static_cast<long double>(a.real)));
    case Opcode::kFloor:
      return FromFloat(dtype, std::floor(a.real));
    case Opcode::kCeil:
      return FromFloat(dtype, std::ceil(a.real));
    case Opcode::kRound:
      return FromFloat(dtype, std::rint(a.real));
    case Opcode::kNot:
      return FromInteger(dtype, dtype == Dtype::kBool ? 1 - a.integer : ~a.integer);
    default:
      std::abort();
  }
}

Scalar Compute(Opcode op, const Scalar& a, const Scalar& b) {
  switch (op) {
    case Opcode::kMin:
    case Opcode::kMax:
      if (IsNan(a) || IsNan(b)) return IsNan(a) ? a : b;
      return Precedes(a, b) == (op == Opcode::kMin) ? a : b;
    case Opcode::kEqual:
      return Bool(std::is_eq(Compare(a, b)));
    case Opcode::kNotEqual:
      return Bool(std::is_neq(Compare(a, b)));
    case Opcode::kLess:
      return Bool(std::is_lt(Compare(a, b)));
    case Opcode::kLessEqual:
      return Bool(std::is_lteq(Compare(a, b)));
    case Opcode::kGreater:
      return Bool(std::is_gt(Compare(a, b)));
    case Opcode::kGreaterEqual:
      return Bool(std::is_gteq(Compare(a, b)));
    default:
      if (IsInexact(a.dtype)) return ComputeFloat(op, a, b);
      return FromInteger(a.dtype, ComputeInteger(op, a.integer, b.integer, 8 * SizeOf(a.dtype)));
  }
}

}  // namespace tensorops::reference
