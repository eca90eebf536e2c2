// Floats are computed as doubles and then rounded. A double has more than twice the precision of
// the narrower formats, so this gives their correctly rounded result.
#include <cmath>
#include <compare>
#include <cstdlib>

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
