#include "core/engines/vector/sum.h"

#include <algorithm>
#include <utility>

#include "core/engines/vector/prefetch.h"
#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/sum.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// This must come after highway.h.
#include "core/engines/vector/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
SumLoop FindSumLoop(Dtype /*dtype*/, Dtype /*accumulator*/) { return nullptr; }
#else
// Sums `length` columns from `column` on, with one vector for each kSlot. The last one overlaps the
// one before.
template <typename T, typename D, int64_t... kSlot>
HWY_INLINE void SumInSlots(const BagSums args, int64_t column, int64_t length,
                           std::integer_sequence<int64_t, kSlot...> /*slots*/) {
  using Sum = hn::TFromD<D>;
  constexpr D d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto at = [last = length - kLanes](int64_t slot) HWY_ATTR {
    return slot + 1 < int64_t{sizeof...(kSlot)} ? slot * kLanes : last;
  };
  const int64_t count = args.ends[args.bags - 1];
  const int64_t bytes = length * sizeof(T);
  const int64_t distance =
      args.rows.cold ? std::min(count, kBytesInFlight / std::max(bytes, kCacheLine)) : 0;
  const int64_t fetched = args.rows.cold ? count - distance : 0;
  const std::byte* const rows = args.rows.base + column * sizeof(T);
  const auto row_at = [&](int64_t i)
                          HWY_ATTR { return rows + args.rows.offsets[i] * args.rows.step; };
  for (int64_t i = 0; i < distance; ++i) PrefetchRun(row_at(i), bytes);

  const auto* const weights = reinterpret_cast<const Sum*>(args.weights);
  const auto* const partial_sum = reinterpret_cast<const Sum*>(args.partial_sum);
  hn::Vec<D> sums[] = {
      (partial_sum ? hn::LoadU(d, partial_sum + column + at(kSlot)) : hn::Zero(d))...};
  for (int64_t bag = 0, i = 0; bag < args.bags; ++bag) {
    for (const int64_t end = args.ends[bag]; i < end; ++i) {
      if (i < fetched) {
        const std::byte* const ahead = row_at(i + distance);
        constexpr int64_t kStep = kLanes * sizeof(T);
        ((kSlot * kStep % kCacheLine == 0 ? Prefetch(ahead + kSlot * kStep) : void()), ...);
        if (kLanes * sizeof...(kSlot) > 1) Prefetch(ahead + bytes - 1);
      }
      const std::byte* const row = row_at(i);
      if (weights == nullptr) {
        ((sums[kSlot] += LoadAs<T>(d, row + at(kSlot) * sizeof(T))), ...);
      } else {
        const auto weight = hn::Set(d, weights[i]);
        ((sums[kSlot] += LoadAs<T>(d, row + at(kSlot) * sizeof(T)) * weight), ...);
      }
    }
    Sum* const to = reinterpret_cast<Sum*>(args.sums.base + bag * args.sums.step) + column;
    // The standard library is not compiled for this instruction set, so no vector may pass through
    // it.
    ((hn::StoreU(sums[kSlot], d, to + at(kSlot)), sums[kSlot] = hn::Zero(d)), ...);
  }
}

// Runs SumInSlots with the fewest vectors, up to kVectors, that cover the columns.
template <typename T, typename D, int64_t kVectors>
HWY_NOINLINE void SumColumns(const BagSums& args, int64_t column, int64_t length) {
  if constexpr (kVectors > 1) {
    if (length <= (kVectors - 1) * int64_t{hn::MaxLanes(D())})
      return SumColumns<T, D, kVectors - 1>(args, column, length);
  }
  SumInSlots<T, D>(args, column, length, std::make_integer_sequence<int64_t, kVectors>());
}

template <typename T, typename Sum>
void SumBags(const BagSums& args) {
  using Full = hn::ScalableTag<Sum>;
  using Short = hn::CappedTag<Sum, 16 / sizeof(Sum)>;
  constexpr int64_t kLanes = hn::MaxLanes(Full());
  constexpr int64_t kShort = hn::MaxLanes(Short());
  constexpr int64_t kMostVectors = 8;
  if (args.length < kShort)
    return SumColumns<T, hn::CappedTag<Sum, 1>, kShort - 1>(args, 0, args.length);
  if (args.length < kLanes) return SumColumns<T, Short, kLanes / kShort>(args, 0, args.length);
  for (int64_t next = 0; next < args.length; next += kMostVectors * kLanes) {
    const int64_t column = std::min(next, args.length - kLanes);
    SumColumns<T, Full, kMostVectors>(args, column,
                                      std::min(args.length - column, kMostVectors * kLanes));
  }
}

SumLoop FindSumLoop(Dtype dtype, Dtype accumulator) {
  if (accumulator == Dtype::kF32) {
    if (dtype == Dtype::kF16) return SumBags<F16, float>;
    if (dtype == Dtype::kBF16) return SumBags<BF16, float>;
    if (dtype == Dtype::kF32) return SumBags<float, float>;
  } else if (accumulator == Dtype::kF64) {
    if (dtype == Dtype::kF32) return SumBags<float, double>;
    if (dtype == Dtype::kF64) return SumBags<double, double>;
  }
  return nullptr;
}
#endif

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(FindSumLoop);

SumLoop FindSumLoop(Dtype dtype, Dtype accumulator) {
  return HWY_DYNAMIC_DISPATCH(FindSumLoop)(dtype, accumulator);
}

}  // namespace tensorops
#endif
