// Loads floats into wider lanes. Compiled once for each Highway target that has vectors.
#if defined(TENSOROPS_WIDEN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSOROPS_WIDEN_INL_H_
#undef TENSOROPS_WIDEN_INL_H_
#else
#define TENSOROPS_WIDEN_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/tensor/element.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Below AVX2, Highway's f16 conversions lose infinities and NaNs.
constexpr bool kNativeF16 = (HWY_TARGET & (HWY_AVX3 | HWY_AVX2 | HWY_NEON)) != 0;

template <typename T, typename D>
HWY_INLINE hn::Vec<D> LoadAs(D d, const std::byte* at) {
  if constexpr (HalfElement<T>) {
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, D>(), reinterpret_cast<const uint16_t*>(at));
    if constexpr (std::is_same_v<T, F16>) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
    } else {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<uint32_t, D>(), bits)));
    }
  } else if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    return hn::LoadU(d, reinterpret_cast<const T*>(at));
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), reinterpret_cast<const T*>(at)));
  }
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
