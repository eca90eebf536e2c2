// Plain loops, which the compiler vectorises for each target.
#include "core/engines/vector/elementwise.h"

#include <algorithm>
#include <cmath>
#include <concepts>

#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/elementwise.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

template <typename T>
HWY_INLINE T Negate(T a) {
  if constexpr (ComplexElement<T>) {
    return {-a.re, -a.im};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(0U - static_cast<std::make_unsigned_t<T>>(a));
  } else {
    return -a;
  }
}

template <typename T>
HWY_INLINE T Abs(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(a);
  return std::max(a, std::is_signed_v<T> ? Negate(a) : a);
}

template <typename T>
HWY_INLINE T Sqrt(T a) {
  return std::sqrt(a);
}

// Not inlined: GCC's vectoriser fuses complex products whatever -ffp-contract says.
template <typename T>
HWY_NOINLINE T AddProduct(T a, T b, T c) {
  return a + b * c;
}

template <typename T>
HWY_INLINE T Divide(T a, T b) {
  if constexpr (ComplexElement<T>) {
    // Smith's method, which does not overflow in squaring b.
    const bool upright = std::abs(b.re) < std::abs(b.im);
    if (upright) a = {a.im, -a.re}, b = {b.im, -b.re};
    if (b.re == 0) return {a.re / std::abs(b.re), a.im / std::abs(b.re)};
    const auto ratio = b.im / b.re;
    const auto scale = AddProduct(b.re, b.im, ratio);
    return {AddProduct(a.re, a.im, ratio) / scale, AddProduct(a.im, -a.re, ratio) / scale};
  } else {
    if (b == 0) return static_cast<T>(-1);
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? Negate(a) : static_cast<T>(a / b);
  }
}

template <typename T>
HWY_INLINE T Floor(T a) {
  return std::floor(a);
}

template <typename T>
HWY_INLINE T Ceil(T a) {
  return std::ceil(a);
}

template <typename T>
HWY_INLINE T Round(T a) {
  return std::nearbyint(a);
}

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

template <IntegerElement T>
HWY_INLINE Division<T> DivideDown(T a, T b) {
  using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
  // Dividing by 1 instead keeps these two from trapping or overflowing.
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = ((b == 0) | negates) ? 1 : b;
  T quotient;
  if constexpr (sizeof(T) < 8) {
    // Vectors divide only floats. With over twice the bits, rounding never reaches an integer.
    using Real = std::conditional_t<sizeof(T) == 4, double, float>;
    quotient = static_cast<T>(std::floor(static_cast<Real>(a) / static_cast<Real>(divisor)));
  } else {
    quotient = a / divisor;
    if constexpr (std::is_signed_v<T>) quotient -= a % divisor != 0 && (a ^ divisor) < 0 ? 1 : 0;
  }
  const auto remainder = static_cast<T>(
      static_cast<Wrapping>(a) - static_cast<Wrapping>(quotient) * static_cast<Wrapping>(divisor));
  return {b == 0 ? T{0} : negates ? Negate(a) : quotient, remainder};
}

// Not inlined, as fmod keeps it from being vectorised anyway.
template <std::floating_point T>
HWY_NOINLINE Division<T> DivideDown(T a, T b) {
  const T truncated = std::fmod(a, b);
  if (b == 0) return {a / b, truncated};
  const bool one_less = truncated != 0 && (truncated < 0) != (b < 0);
  const T nearly_whole = (a - truncated) / b - (one_less ? 1 : 0);
  const T below = std::floor(nearly_whole);
  const T quotient = nearly_whole - below > T{0.5} ? below + 1 : below;
  const T remainder = one_less ? truncated + b : truncated;
  return {nearly_whole == 0 ? std::copysign(T{0}, a / b) : quotient, std::copysign(remainder, b)};
}

template <typename T>
HWY_INLINE T FloorDivide(T a, T b) {
  return DivideDown(a, b).quotient;
}

template <typename T>
HWY_INLINE T Remainder(T a, T b) {
  return DivideDown(a, b).remainder;
}

template <typename T>
HWY_INLINE T ShiftLeft(T a, T b) {
  return b < 8 * sizeof(T) ? static_cast<T>(a << b) : 0;
}

template <typename T>
HWY_INLINE T ShiftRight(T a, T b) {
  constexpr int kBits = 8 * sizeof(T);
  if (static_cast<std::make_unsigned_t<T>>(b) < kBits) return static_cast<T>(a >> b);
  return std::is_signed_v<T> ? static_cast<T>(a >> (kBits - 1)) : 0;
}

template <typename T>
HWY_INLINE uint8_t Equal(T a, T b) {
  return a == b ? 1 : 0;
}

template <typename T>
HWY_INLINE uint8_t Less(T a, T b) {
  return a < b ? 1 : 0;
}

template <typename T>
HWY_INLINE uint8_t LessEqual(T a, T b) {
  return a <= b ? 1 : 0;
}

template <typename T>
void Choose(std::byte* result, const std::byte* const* operands, int64_t count) {
  T* const to = reinterpret_cast<T*>(result);
  const auto* const condition = reinterpret_cast<const uint8_t*>(operands[0]);
  const T* const a = reinterpret_cast<const T*>(operands[1]);
  const T* const b = reinterpret_cast<const T*>(operands[2]);
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = a[i];
    const T if_false = b[i];
    to[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <typename T>
ElementwiseLoop IntegerLoop(Opcode op) {
  using Bits = std::make_unsigned_t<T>;
  if (op == Opcode::kEqual) return Binary<Bits, Equal<Bits>>;
  if (op == Opcode::kNegate) return Unary<Bits, Negate<Bits>>;
  if (op == Opcode::kShiftLeft) return Binary<Bits, ShiftLeft<Bits>>;
  if (op == Opcode::kShiftRight) return Binary<T, ShiftRight<T>>;
  return op == Opcode::kAbs ? Unary<T, Abs<T>> : nullptr;
}

template <typename T>
ElementwiseLoop FloatLoop(Opcode op) {
  if (op == Opcode::kAbs) return Unary<T, Abs<T>>;
  if (op == Opcode::kSqrt) return Unary<T, Sqrt<T>>;
  if (op == Opcode::kFloor) return Unary<T, Floor<T>>;
  if (op == Opcode::kCeil) return Unary<T, Ceil<T>>;
  return op == Opcode::kRound ? Unary<T, Round<T>> : nullptr;
}

template <typename T>
ElementwiseLoop LoopFor(Opcode op) {
  if (op == Opcode::kSelect) {
    return Choose<std::conditional_t<sizeof(T) == 16, T,
                                     hwy::UnsignedFromSize<std::min<size_t>(sizeof(T), 8)>>>;
  }
  if constexpr (std::is_same_v<T, bool>) {
    const bool compares = op == Opcode::kEqual || op == Opcode::kLess || op == Opcode::kLessEqual;
    return compares ? LoopFor<uint8_t>(op) : nullptr;
  } else if constexpr (!HalfElement<T>) {
    if (op == Opcode::kLess) return Binary<T, Less<T>>;
    if (op == Opcode::kLessEqual) return Binary<T, LessEqual<T>>;
    if constexpr (!std::is_floating_point_v<T>) {
      if (op == Opcode::kDivide) return Binary<T, Divide<T>>;
    }
    if constexpr (!ComplexElement<T>) {
      if (op == Opcode::kFloorDivide) return Binary<T, FloorDivide<T>>;
      if (op == Opcode::kRemainder) return Binary<T, Remainder<T>>;
    }
    if constexpr (std::is_integral_v<T>) {
      return IntegerLoop<T>(op);
    } else {
      if (op == Opcode::kEqual) return Binary<T, Equal<T>>;
      if (op == Opcode::kNegate) return Unary<T, Negate<T>>;
    }
    if constexpr (std::is_floating_point_v<T>) return FloatLoop<T>(op);
  }
  return nullptr;
}

ElementwiseLoop FindElementwiseLoop(Opcode op, Dtype dtype) {
  return VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR { return LoopFor<T>(op); });
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindElementwiseLoop);

ElementwiseLoop FindElementwiseLoop(Opcode op, Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(FindElementwiseLoop)(op, dtype);
}

}  // namespace tensorops
#endif
