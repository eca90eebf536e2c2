#include "core/kernels/vector/index.h"

#include <algorithm>
#include <cstdlib>

#include "core/kernels/element.h"
#include "core/kernels/vector/prefetch.h"
#include "core/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/vector/index.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {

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

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, const int64_t* values,
                const IndexScale& index_scale, int64_t count) {
  const IndexScale scale = index_scale;
  int64_t moved = 0;
  const auto scaled = [&](int64_t i) HWY_ATTR {
    const int64_t value = scale.Wrapped(values[i]);
    const int64_t inside = std::max<int64_t>(std::min(value, scale.limit), 0);
    moved |= inside ^ value;
    return base + inside * scale.stride;
  };
  if (from == nullptr) {
    for (int64_t i = 0; i < count; ++i) offsets[i] = scaled(i);
  } else if (from == offsets) {
    for (int64_t i = 0; i < count; ++i) offsets[i] += scaled(i);
  } else {
    for (int64_t i = 0; i < count; ++i) offsets[i] = from[i] + scaled(i);
  }
  return moved != 0;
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

Runs FetchIfClose(const Runs& runs, int64_t count, int64_t bytes) {
  if (!runs.cold || bytes >= kCacheLine || count < kCacheLine) return runs;
  const int64_t widest = count * kCacheLine / runs.step;
  const int64_t* const offsets = runs.offsets;
  if (std::abs(offsets[count - 1] - offsets[0]) > widest) return runs;
  int64_t least = offsets[0];
  int64_t most = offsets[0];
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, offsets[i]);
    most = std::max(most, offsets[i]);
  }
  if (most - least > widest) return runs;
  const std::byte* const next = runs.base + most * runs.step;
  ForEachLine((most - least) * runs.step,
              [=](int64_t at) HWY_ATTR { Prefetch<Cache::kSecond>(next + at); });
  return {runs.base, runs.step, offsets};
}

void Iota(int64_t* values, int64_t first, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * step;
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(LoadIndices);
HWY_EXPORT(AddOffsets);
HWY_EXPORT(AssignOwners);
HWY_EXPORT(MarkOwned);
HWY_EXPORT(FetchIfClose);
HWY_EXPORT(Iota);

Runs FetchIfClose(const Runs& runs, int64_t count, int64_t bytes) {
  return HWY_DYNAMIC_DISPATCH(FetchIfClose)(runs, count, bytes);
}

void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count) {
  HWY_DYNAMIC_DISPATCH(LoadIndices)(values, dtype, indices, count);
}

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, const int64_t* values,
                const IndexScale& scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AddOffsets)(offsets, base, from, values, scale, count);
}

void AssignOwners(uint16_t* assigned, const int64_t* offsets, int shift, int owners,
                  int64_t count) {
  HWY_DYNAMIC_DISPATCH(AssignOwners)(assigned, offsets, shift, owners, count);
}

void MarkOwned(uint8_t* mask, const int64_t* offsets, int shift, int owners, int owner,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(MarkOwned)(mask, offsets, shift, owners, owner, count);
}

void Iota(int64_t* values, int64_t first, int64_t step, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Iota)(values, first, step, count);
}

}  // namespace tensorops
#endif
