// Turns a function of elements into an ElementwiseLoop. Compiled once for each Highway target.
#if defined(TENSOROPS_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSOROPS_LOOPS_INL_H_
#undef TENSOROPS_LOOPS_INL_H_
#else
#define TENSOROPS_LOOPS_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

template <typename T, auto kFunction>
void Unary(std::byte* result, const std::byte* const* operands, int64_t count) {
  T* const to = reinterpret_cast<T*>(result);
  const T* const a = reinterpret_cast<const T*>(operands[0]);
  for (int64_t i = 0; i < count; ++i) to[i] = kFunction(a[i]);
}

template <typename T, auto kFunction>
void Binary(std::byte* result, const std::byte* const* operands, int64_t count) {
  auto* const to = reinterpret_cast<decltype(kFunction(T{}, T{}))*>(result);
  const T* const a = reinterpret_cast<const T*>(operands[0]);
  const T* const b = reinterpret_cast<const T*>(operands[1]);
  for (int64_t i = 0; i < count; ++i) to[i] = kFunction(a[i], b[i]);
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
