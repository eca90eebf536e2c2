#include "core/kernels/vector/sum.h"

#include <algorithm>
#include <utility>

#include "core/kernels/element.h"
#include "core/kernels/vector/prefetch.h"
#include "core/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/vector/sum.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
// Must come after it.
#include "core/kernels/vector/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
SumLoop FindSumLoop(Dtype /*dtype*/, Dtype /*accumulator*/) { return nullptr; }
#else
// Sums one vector of columns for each kSlot, from `column` on. Those that would pass the row's end
// overlap the ones before.
template <typename T, typename D, int64_t... kSlot>
HWY_NOINLINE void SumColumns(const BagSums& given, int64_t column) {
  using Sum = hn::TFromD<D>;
  constexpr D d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kVectorBytes = kLanes * sizeof(T);
  const BagSums job = given;
  const int64_t at[] = {std::min(column + kSlot * kLanes, job.length - kLanes)...};
  const int64_t count = job.ends[job.bags - 1];
  const int64_t bytes = (at[sizeof...(kSlot) - 1] - at[0]) * sizeof(T) + kVectorBytes;
  const int64_t distance =
      job.rows.cold ? std::min(count, kBytesInFlight / std::max(bytes, kCacheLine)) : 0;
  const int64_t fetched = job.rows.cold ? count - distance : 0;
  const auto row_at = [&](int64_t i)
                          HWY_ATTR { return job.rows.base + job.rows.offsets[i] * job.rows.step; };
  for (int64_t i = 0; i < distance; ++i) PrefetchRun(row_at(i) + at[0] * sizeof(T), bytes);

  const auto* const weights = reinterpret_cast<const Sum*>(job.weights);
  const auto* const carried = reinterpret_cast<const Sum*>(job.carried);
  hn::Vec<D> sums[] = {(carried ? hn::LoadU(d, carried + at[kSlot]) : hn::Zero(d))...};
  for (int64_t bag = 0, i = 0; bag < job.bags; ++bag) {
    for (const int64_t end = job.ends[bag]; i < end; ++i) {
      if (i < fetched) {
        const std::byte* const ahead = row_at(i + distance);
        ((kSlot * kVectorBytes % kCacheLine == 0 ? Prefetch(ahead + at[kSlot] * sizeof(T))
                                                 : void()),
         ...);
        if (kLanes * sizeof...(kSlot) > 1) Prefetch(ahead + at[0] * sizeof(T) + bytes - 1);
      }
      const std::byte* const row = row_at(i);
      if (weights == nullptr) {
        ((sums[kSlot] += LoadAs<T>(d, row + at[kSlot] * sizeof(T))), ...);
      } else {
        const auto weight = hn::Set(d, weights[i]);
        ((sums[kSlot] += LoadAs<T>(d, row + at[kSlot] * sizeof(T)) * weight), ...);
      }
    }
    auto* const to = reinterpret_cast<Sum*>(job.sums.base + bag * job.sums.step);
    (hn::StoreU(std::exchange(sums[kSlot], hn::Zero(d)), d, to + at[kSlot]), ...);
  }
}

template <typename T, typename Sum>
void SumBags(const BagSums& job) {
  using Full = hn::ScalableTag<Sum>;
  using Short = hn::CappedTag<Sum, 16 / sizeof(Sum)>;
  using Single = hn::CappedTag<Sum, 1>;
  constexpr int64_t kLanes = hn::MaxLanes(Full());
  constexpr int64_t kShort = hn::MaxLanes(Short());
  if (job.length == 1) return SumColumns<T, Single, 0>(job, 0);
  if (job.length < kShort) return SumColumns<T, Single, 0, 1, 2>(job, 0);
  if (job.length < kLanes) return SumColumns<T, Short, 0, 1, 2, 3>(job, 0);
  for (int64_t column = 0; column < job.length; column += 8 * kLanes) {
    const int64_t left = job.length - column;
    if (left <= 2 * kLanes) return SumColumns<T, Full, 0, 1>(job, column);
    if (left <= 4 * kLanes) return SumColumns<T, Full, 0, 1, 2, 3>(job, column);
    SumColumns<T, Full, 0, 1, 2, 3, 4, 5, 6, 7>(job, column);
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
