#include "core/engines/vector/index.h"

#include <algorithm>
#include <span>

#include "core/engines/vector/targets.h"
#include "core/tensor/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/index.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void LoadIndicesOf(int64_t* HWY_RESTRICT values, Runs indices, int64_t count) {
  const auto value_at = [](const std::byte* at) HWY_ATTR -> int64_t {
    const T value = *reinterpret_cast<const T*>(at);
    if constexpr (std::is_same_v<T, uint64_t>) return std::min<uint64_t>(value, INT64_MAX);
    return value;  // NOLINT(bugprone-signed-char-misuse)
  };
  if (indices.offsets == nullptr && indices.step == sizeof(T)) {
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(indices.base + i * sizeof(T));
  } else if (indices.step == 0) {
    std::fill_n(values, count, value_at(indices.base));
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(indices[i]);
  }
}

void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count) {
  VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR {
    if constexpr (IntegerElement<T>) LoadIndicesOf<T>(values, indices, count);
  });
}

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                const Runs& indices, const IndexScale& given, int64_t count) {
  HWY_ALIGN_MAX int64_t values[kBatchSize];
  HWY_NAMESPACE::LoadIndices(values, dtype, indices, count);
  const IndexScale scale = given;
  int64_t moved = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = scale.Wrapped(values[i]);
    const int64_t inside = std::max<int64_t>(std::min(value, scale.limit), 0);
    moved |= inside ^ value;
    values[i] = base + inside * scale.stride;
  }
  for (int64_t i = 0; i < count; ++i) offsets[i] = values[i] + (from == nullptr ? 0 : from[i]);
  return moved != 0;
}

#if HWY_TARGET != HWY_SCALAR
// Loads every kStep-th value, zero-extended to 64 bits. With a step of 2, it reads one value past
// the last.
template <int kStep, typename D, typename Index>
HWY_INLINE auto LoadWidened(D d, const Index* values) {
  if constexpr (kStep == 1 && sizeof(Index) == 8) {
    return hn::LoadU(d, values);
  } else if constexpr (kStep == 1) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Index, D>(), values));
  } else if constexpr (sizeof(Index) == 8) {
    return hn::ConcatEven(d, hn::LoadU(d, values + hn::Lanes(d)), hn::LoadU(d, values));
  } else {
    return hn::And(hn::BitCast(d, hn::LoadU(hn::Repartition<Index, D>(), values)),
                   hn::Set(d, UINT32_MAX));
  }
}
#endif

// The loop of AddOffsetsUnclamped. `limit` and `stride` must fit 31 bits. Arithmetic is unsigned,
// as a bad index may overflow it.
template <typename Index, int kStep>
bool AddUnclamped(int64_t* to, uint64_t base, const int64_t* addends, const std::byte* indices,
                  uint64_t limit, uint32_t stride, int64_t count) {
  auto* const offsets = reinterpret_cast<uint64_t*>(to);
  const auto* const from = reinterpret_cast<const uint64_t*>(addends);
  const auto* const values = reinterpret_cast<const Index*>(indices);
  uint64_t signs = 0;
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint64_t> d;
  const hn::Repartition<uint32_t, decltype(d)> halves;
  auto lane_signs = hn::Zero(d);
  for (constexpr int64_t kLanes = hn::MaxLanes(d); i + kLanes + kStep - 1 <= count; i += kLanes) {
    const auto value = LoadWidened<kStep>(d, values + i * kStep);
    lane_signs = hn::Or(lane_signs, hn::Or(value, hn::Set(d, limit) - value));
    auto offset =
        hn::MulEven(hn::BitCast(halves, value), hn::Set(halves, stride)) + hn::Set(d, base);
    if (from != nullptr) offset += hn::LoadU(d, from + i);
    hn::StoreU(offset, d, offsets + i);
  }
  if (!hn::AllTrue(d, hn::ShiftRight<63>(lane_signs) == hn::Zero(d))) return true;
#endif
  HWY_UNROLL(1)
  for (; i < count; ++i) {
    const uint64_t value = values[i * kStep];
    signs |= value | (limit - value);
    offsets[i] = base + value * stride + (from == nullptr ? 0 : from[i]);
  }
  return signs >> 63 != 0;
}

bool AddOffsetsUnclamped(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                         const Runs& indices, const IndexScale& scale, int64_t count) {
  if (static_cast<uint64_t>(scale.limit | scale.stride) > INT32_MAX) return true;
  const auto add = [&](auto loop, const std::byte* values) HWY_ATTR {
    return loop(offsets, base, from, values, scale.limit, static_cast<uint32_t>(scale.stride),
                count);
  };
  if (const int64_t size = SizeOf(dtype); indices.offsets == nullptr && size >= 4) {
    if (indices.step == size)
      return add(size == 8 ? AddUnclamped<uint64_t, 1> : AddUnclamped<uint32_t, 1>, indices.base);
    if (indices.step == 2 * size)
      return add(size == 8 ? AddUnclamped<uint64_t, 2> : AddUnclamped<uint32_t, 2>, indices.base);
  }
  HWY_ALIGN_MAX int64_t values[kBatchSize];
  HWY_NAMESPACE::LoadIndices(values, dtype, indices, count);
  return add(AddUnclamped<uint64_t, 1>, AsBytes(values));
}

bool SurelyInside(Dtype dtype, const std::byte* indices, const IndexScale& scale, int64_t count) {
  const auto wrap = static_cast<uint64_t>(scale.wrap);
  const auto limit = static_cast<uint64_t>(scale.limit);
  if (scale.limit < 0 || (dtype != Dtype::kI32 && dtype != Dtype::kI64)) return false;
  if (dtype == Dtype::kI32) {
    int32_t least = 0;
    int32_t greatest = 0;
    for (const int32_t value : std::span(reinterpret_cast<const int32_t*>(indices), count)) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    return least >= -scale.wrap && greatest <= scale.limit;
  }
  uint64_t signs = 0;
  for (const uint64_t value : std::span(reinterpret_cast<const uint64_t*>(indices), count)) {
    signs |= (value + wrap) | (limit - value);
  }
  return signs >> 63 == 0;
}

// Fibonacci hashing, in 32-bit lanes.
HWY_INLINE uint32_t OwnerOf(int64_t offset, int shift, uint32_t owners) {
  const uint32_t hash = static_cast<uint32_t>(static_cast<uint64_t>(offset) >> shift) * 0x9e3779b1U;
  return (hash >> 16) * owners >> 16;
}

void AssignOwners(uint16_t* HWY_RESTRICT assigned, const int64_t* offsets, int shift, int owners,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) assigned[i] = OwnerOf(offsets[i], shift, owners);
}

void MarkOwned(uint8_t* HWY_RESTRICT mask, const int64_t* offsets, int shift, int owners, int owner,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    mask[i] = OwnerOf(offsets[i], shift, owners) == static_cast<uint32_t>(owner) ? 1 : 0;
  }
}

void ExtendRange(Range& extent, const int64_t* offsets, int64_t count) {
  int64_t least = extent.begin;
  int64_t greatest = extent.end - 1;
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, offsets[i]);
    greatest = std::max(greatest, offsets[i]);
  }
  extent = {least, greatest + 1};
}

void DivideAll(int64_t* quotients, const int64_t* values, int64_t divisor, int64_t count) {
  const double inverse = 1.0 / static_cast<double>(divisor);
  for (int64_t i = 0; i < count; ++i)
    quotients[i] = static_cast<int64_t>((static_cast<double>(values[i]) + 0.5) * inverse);
}

void Iota(int64_t* values, int64_t first, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * step;
}

void Shift(int64_t* HWY_RESTRICT values, const int64_t* HWY_RESTRICT from, int64_t shift,
           int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = from[i] + shift;
}

void Repeat(int64_t* values, int64_t period, int64_t step, int64_t count) {
  if (period == 1) return HWY_NAMESPACE::Iota(values, values[0], step, count);
  for (; period < count; period *= 2, step *= 2) {
    HWY_NAMESPACE::Shift(values + period, values, step, std::min(period, count - period));
  }
}

void Expand(int64_t* values, const int64_t* starts, const int64_t* from, int64_t period,
            int64_t count) {
  const auto expand = [=](auto d) HWY_ATTR {
    const int64_t* start = starts;
    for (int64_t first = 0; first < count; first += period) {
      const auto shift = hn::Set(d, *start++);
      int64_t i = first;
      do {
        hn::StoreU(shift + hn::LoadU(d, from + i), d, values + i);
      } while ((i += hn::Lanes(d)) < first + period);
    }
  };
  period <= 4 ? expand(hn::CappedTag<int64_t, 4>()) : expand(hn::CappedTag<int64_t, kBatchSlack>());
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(LoadIndices);
HWY_EXPORT(AddOffsets);
HWY_EXPORT(AddOffsetsUnclamped);
HWY_EXPORT(SurelyInside);
HWY_EXPORT(AssignOwners);
HWY_EXPORT(MarkOwned);
HWY_EXPORT(ExtendRange);
HWY_EXPORT(DivideAll);
HWY_EXPORT(Iota);
HWY_EXPORT(Shift);
HWY_EXPORT(Repeat);
HWY_EXPORT(Expand);

void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count) {
  HWY_DYNAMIC_DISPATCH(LoadIndices)(values, dtype, indices, count);
}

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                const Runs& indices, const IndexScale& scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AddOffsets)(offsets, base, from, dtype, indices, scale, count);
}

bool AddOffsetsUnclamped(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                         const Runs& indices, const IndexScale& scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AddOffsetsUnclamped)(offsets, base, from, dtype, indices, scale,
                                                   count);
}

bool SurelyInside(Dtype dtype, const std::byte* indices, const IndexScale& scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SurelyInside)(dtype, indices, scale, count);
}

void AssignOwners(uint16_t* assigned, const int64_t* offsets, int shift, int owners,
                  int64_t count) {
  HWY_DYNAMIC_DISPATCH(AssignOwners)(assigned, offsets, shift, owners, count);
}

void MarkOwned(uint8_t* mask, const int64_t* offsets, int shift, int owners, int owner,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(MarkOwned)(mask, offsets, shift, owners, owner, count);
}

void ExtendRange(Range& extent, const int64_t* offsets, int64_t count) {
  HWY_DYNAMIC_DISPATCH(ExtendRange)(extent, offsets, count);
}

void DivideAll(int64_t* quotients, const int64_t* values, int64_t divisor, int64_t count) {
  HWY_DYNAMIC_DISPATCH(DivideAll)(quotients, values, divisor, count);
}

void Iota(int64_t* values, int64_t first, int64_t step, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Iota)(values, first, step, count);
}

void Shift(int64_t* values, const int64_t* from, int64_t shift, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Shift)(values, from, shift, count);
}

void Repeat(int64_t* values, int64_t period, int64_t step, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Repeat)(values, period, step, count);
}

void Expand(int64_t* values, const int64_t* starts, const int64_t* from, int64_t period,
            int64_t count) {
  HWY_DYNAMIC_DISPATCH(Expand)(values, starts, from, period, count);
}

}  // namespace tensorops
#endif
