#include "core/kernels/vector/index.h"

#include <algorithm>

#include "core/kernels/element.h"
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
  } else if (indices.offsets == nullptr && indices.step == 2 * sizeof(T)) {
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(indices.base + 2 * i * sizeof(T));
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(indices[i]);
  }
}

void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count) {
  VisitDtype(dtype, [&]<typename T>(T) HWY_ATTR {
    if constexpr (IntegerElement<T>) LoadIndicesOf<T>(values, indices, count);
  });
}

template <typename Index, bool kUnitStride>
bool AddScaled(int64_t* offsets, int64_t base, const int64_t* from,
               const Index* HWY_RESTRICT values, const IndexScale scale, int64_t count) {
  int64_t moved = 0;
  const auto scaled = [&](int64_t i) HWY_ATTR {
    const int64_t value = scale.Wrapped(values[i]);
    const int64_t inside = std::max<int64_t>(std::min(value, scale.limit), 0);
    moved |= inside ^ value;
    return base + (kUnitStride ? inside : inside * scale.stride);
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

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                const Runs& indices, const IndexScale& scale, int64_t count) {
  const auto add = [&]<typename Index>(const Index* values) HWY_ATTR {
    return scale.stride == 1 ? AddScaled<Index, true>(offsets, base, from, values, scale, count)
                             : AddScaled<Index, false>(offsets, base, from, values, scale, count);
  };
  if (indices.offsets == nullptr && indices.step == SizeOf(dtype)) {
    if (dtype == Dtype::kI64) return add(reinterpret_cast<const int64_t*>(indices.base));
    if (dtype == Dtype::kI32) return add(reinterpret_cast<const int32_t*>(indices.base));
  }
  HWY_ALIGN_MAX int64_t values[kBatchSize];
  HWY_NAMESPACE::LoadIndices(values, dtype, indices, count);
  return add(+values);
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
HWY_EXPORT(Iota);

void LoadIndices(int64_t* values, Dtype dtype, const Runs& indices, int64_t count) {
  HWY_DYNAMIC_DISPATCH(LoadIndices)(values, dtype, indices, count);
}

bool AddOffsets(int64_t* offsets, int64_t base, const int64_t* from, Dtype dtype,
                const Runs& indices, const IndexScale& scale, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AddOffsets)(offsets, base, from, dtype, indices, scale, count);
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
