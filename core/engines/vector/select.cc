#include "core/engines/vector/select.h"

#include <algorithm>

#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/select.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

// Calls scan(keeps), where keeps(current, next) takes single values or vectors.
template <typename Scan>
HWY_INLINE void WithComparison(Select select, Scan scan) {
  if (select == Select::kGe) scan([](auto a, auto b) HWY_ATTR { return b <= a; });
  if (select == Select::kGt) scan([](auto a, auto b) HWY_ATTR { return b < a; });
  if (select == Select::kLe) scan([](auto a, auto b) HWY_ATTR { return a <= b; });
  if (select == Select::kLt) scan([](auto a, auto b) HWY_ATTR { return a < b; });
}

template <typename T, typename Position>
void KeepSelected(Select select, std::byte* best_bytes, std::byte* chosen_bytes,
                  const std::byte* next_bytes, int64_t position, int64_t count) {
  T* HWY_RESTRICT const best = reinterpret_cast<T*>(best_bytes);
  auto* HWY_RESTRICT const chosen = reinterpret_cast<Position*>(chosen_bytes);
  const T* HWY_RESTRICT const next = reinterpret_cast<const T*>(next_bytes);
  const auto scan = [&](auto keeps) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      const T current = best[i];
      const T candidate = next[i];
      const Position place = chosen[i];
      const bool keep = keeps(current, candidate);
      best[i] = keep ? current : candidate;
      chosen[i] = keep ? place : static_cast<Position>(position);
    }
  };
  WithComparison(select, scan);
}

SelectLoop FindSelectLoop(Dtype dtype, Dtype position_dtype) {
  return VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR -> SelectLoop {
    using Ordered = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    if constexpr (HalfElement<T>) {
      return nullptr;
    } else {
      return position_dtype == Dtype::kI32 ? KeepSelected<Ordered, int32_t>
                                           : KeepSelected<Ordered, int64_t>;
    }
  });
}

// The last vector of a run overlaps the one before.
template <typename T, typename D, typename Keeps>
HWY_NOINLINE void SelectInRuns(D d, const WindowRuns windows, const Runs chosen, Keeps keeps) {
  const hn::RebindToSigned<D> positions;
  const hn::Rebind<uint32_t, D> stored;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  for (size_t run = 0; run < windows.firsts.size(); ++run) {
    auto* const to = reinterpret_cast<uint32_t*>(chosen[run]);
    for (int64_t next = 0; next < windows.length; next += kLanes) {
      const int64_t column = std::min(next, windows.length - kLanes);
      const int64_t first = windows.firsts[run] + column;
      const std::byte* const from = windows.input + first * sizeof(T);
      auto best = LoadAs<T>(d, from);
      auto place = hn::Zero(positions);
      for (const int64_t tap : windows.taps.subspan(1)) {
        const auto candidate = LoadAs<T>(d, from + tap * sizeof(T));
        const auto keep = keeps(best, candidate);
        best = hn::IfThenElse(keep, best, candidate);
        place = hn::IfThenElse(hn::RebindMask(positions, keep), place,
                               hn::Set(positions, static_cast<int32_t>(tap)));
      }
      place += hn::Iota(positions, 0) + hn::Set(positions, static_cast<int32_t>(first));
      const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), place);
      if constexpr (sizeof(hn::TFromD<D>) == 8) {
        hn::StoreU(hn::TruncateTo(stored, bits), stored, to + column);
      } else {
        hn::StoreU(bits, stored, to + column);
      }
    }
  }
}

bool TrySelectInRuns(Select select, Dtype dtype, const WindowRuns& windows, const Runs& chosen) {
  return VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR {
    constexpr bool kHasLoop = kNativeF16 && (HalfElement<T> || std::is_floating_point_v<T>);
    if constexpr (kHasLoop) {
      const hn::ScalableTag<std::conditional_t<HalfElement<T>, float, T>> d;
      if (windows.length < static_cast<int64_t>(hn::MaxLanes(d))) return false;
      WithComparison(select,
                     [&](auto keeps) HWY_ATTR { SelectInRuns<T>(d, windows, chosen, keeps); });
    }
    return kHasLoop;
  });
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindSelectLoop);
HWY_EXPORT(TrySelectInRuns);

SelectLoop FindSelectLoop(Dtype dtype, Dtype position_dtype) {
  return HWY_DYNAMIC_DISPATCH(FindSelectLoop)(dtype, position_dtype);
}

bool TrySelectInRuns(Select select, Dtype dtype, const WindowRuns& windows, const Runs& chosen) {
  return HWY_DYNAMIC_DISPATCH(TrySelectInRuns)(select, dtype, windows, chosen);
}

}  // namespace tensorops
#endif
