// The C++ type of each dtype, for the typed inner loops.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/base/arithmetic.h"
#include "core/tensor/dtype.h"

namespace tensorops {

struct F16 {
  static constexpr int16_t kInfinity = 0x7c00;
  uint16_t bits;
};

struct BF16 {
  static constexpr int16_t kInfinity = 0x7f80;
  uint16_t bits;
};

// Not std::complex, whose arithmetic differs from one library to the next.
template <typename T>
struct Complex {
  using Part = T;
  T re;
  T im;

  friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend bool operator<(Complex a, Complex b) {
    return a.re == b.re ? a.im < b.im : a.re < b.re && !__builtin_isunordered(a.im, b.im);
  }
  friend bool operator<=(Complex a, Complex b) { return a < b || a == b; }
};

template <typename T>
concept HalfElement = std::is_same_v<T, F16> || std::is_same_v<T, BF16>;
template <typename T>
concept ComplexElement = requires { typename T::Part; };
template <typename T>
concept IntegerElement = std::is_integral_v<T> && !std::is_same_v<T, bool>;

// Returns visit(T{}) for the dtype's T.
template <typename Visitor>
decltype(auto) VisitDtype(Dtype dtype, Visitor&& visit) {
  // clang-format off
  switch (dtype) {  // NOLINTBEGIN(bugprone-branch-clone)
    case Dtype::kBool: return visit(bool{});
    case Dtype::kI8: return visit(int8_t{});
    case Dtype::kI16: return visit(int16_t{});
    case Dtype::kI32: return visit(int32_t{});
    case Dtype::kI64: return visit(int64_t{});
    case Dtype::kU8: return visit(uint8_t{});
    case Dtype::kU16: return visit(uint16_t{});
    case Dtype::kU32: return visit(uint32_t{});
    case Dtype::kU64: return visit(uint64_t{});
    case Dtype::kF16: return visit(F16{});
    case Dtype::kBF16: return visit(BF16{});
    case Dtype::kF32: return visit(float{});
    case Dtype::kF64: return visit(double{});
    case Dtype::kC64: return visit(Complex<float>{});
    case Dtype::kC128: break;
  }  // NOLINTEND(bugprone-branch-clone)
  // clang-format on
  return visit(Complex<double>{});
}

// Room for one element, or one accumulator, of any dtype.
struct alignas(16) Scalar {
  std::byte bytes[16] = {};
};

}  // namespace tensorops
