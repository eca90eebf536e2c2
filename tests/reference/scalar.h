// One value of any dtype, and its arithmetic, written for clarity and not for speed.
#pragma once

#include <cstddef>
#include <string>

#include "core/engines/rules.h"
#include "core/tensor/dtype.h"

namespace tensorops::reference {

// Holds every value of every integer dtype, and their exact sums.
using Integer = __int128_t;

struct Scalar {
  Integer integer = 0;  // For bool and the integers.
  double real = 0;      // For the others: always a value that the dtype holds exactly.
  double imag = 0;
  Dtype dtype = Dtype::kF32;
};

inline bool IsInexact(Dtype dtype) { return KindOf(dtype) >= DtypeKind::kFloat; }
inline bool IsComplex(Dtype dtype) { return KindOf(dtype) == DtypeKind::kComplex; }

// An IEEE 754 binary format. A complex dtype has that of its parts.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

FloatFormat FormatOf(Dtype dtype);

// The range of bool or an integer dtype.
Integer Lowest(Dtype dtype);
Integer Highest(Dtype dtype);

// A number as `dtype`, by the rules of the convert operation.
Scalar FromInteger(Dtype dtype, Integer value);
Scalar FromFloat(Dtype dtype, long double real, long double imag = 0);
Scalar ConvertTo(Dtype dtype, const Scalar& value);
inline Scalar Zero(Dtype dtype) { return {.dtype = dtype}; }

Scalar Load(Dtype dtype, const std::byte* bytes);
void Store(const Scalar& value, std::byte* bytes);

bool IsNan(const Scalar& value);
bool IsNonZero(const Scalar& value);

// Whether the bits are the same, except that any NaN is as good as another.
bool Identical(const Scalar& a, const Scalar& b);

std::string ToString(const Scalar& value);

// Any instruction of one or two operands but CONVERT, rounded to the operands' dtype.
Scalar Compute(Opcode op, const Scalar& a);
Scalar Compute(Opcode op, const Scalar& a, const Scalar& b);

}  // namespace tensorops::reference
