#include "core/engines/vector/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/engines/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/engines/vector/transpose.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
// One block of 16 bytes from each of some places, `step` apart.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const std::byte* from, int64_t step) {
  constexpr int64_t kBlocks = hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, from + kBlocks / 2 * step, step),
                       LoadBlocks(half, from, step));
  }
}
#endif

// Squares of 16-byte rows, as many side by side as `d` holds. Interleaving a square's two halves
// log2(side) times transposes it.
template <typename D, size_t... kRow>
HWY_INLINE void TransposeSquares([[maybe_unused]] D d, std::byte* to, int64_t to_step,
                                 const std::byte* from, [[maybe_unused]] int64_t from_step,
                                 std::index_sequence<kRow...> /*rows*/) {
  using T = hn::TFromD<D>;
#if HWY_TARGET == HWY_SCALAR
  (std::memcpy(to + int64_t{kRow} * to_step, from + kRow * sizeof(T), sizeof(T)), ...);

#else
  constexpr int64_t kSide = sizeof...(kRow);
  using V = hn::Vec<D>;
  V rows[] = {LoadBlocks(d, from + int64_t{kRow} * from_step, kSide * from_step)...};
  HWY_UNROLL(4)
  for (int64_t span = 1; span < kSide; span *= 2) {
    const V mixed[] = {(kRow % 2 == 0
                            ? hn::InterleaveLower(d, rows[kRow / 2], rows[(kRow + kSide) / 2])
                            : hn::InterleaveUpper(d, rows[kRow / 2], rows[(kRow + kSide) / 2]))...};
    ((rows[kRow] = mixed[kRow]), ...);
  }
  (hn::StoreU(rows[kRow], d, reinterpret_cast<T*>(to + int64_t{kRow} * to_step)), ...);
#endif
}

// The last squares overlap their neighbours.
template <typename T, int64_t kBytes = 64>
void TransposeAs(const Runs target, const Runs source, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  const hn::CappedTag<T, kBytes / sizeof(T)> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  if constexpr (kBytes > 16) {
    if (columns < kWidth) return TransposeAs<T, 16>(target, source, rows, columns);
  }
  for (int64_t top = 0; top < rows; top += kSide) {
    const int64_t row = std::min(top, rows - kSide);
    for (int64_t left = 0; left < columns; left += kWidth) {
      const int64_t column = std::min(left, columns - kWidth);
      TransposeSquares(d, target.base + row * target.step + column * sizeof(T), target.step,
                       source.base + column * source.step + row * sizeof(T), source.step,
                       std::make_index_sequence<kSide>());
    }
  }
}

void TransposeTile(const Runs& target, const Runs& source, int64_t rows, int64_t columns,
                   int64_t width) {
  if (width == 1) return TransposeAs<uint8_t>(target, source, rows, columns);
  if (width == 2) return TransposeAs<uint16_t>(target, source, rows, columns);
  if (width == 4) return TransposeAs<uint32_t>(target, source, rows, columns);
  TransposeAs<uint64_t>(target, source, rows, columns);
}

}  // namespace tensorops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorops {

HWY_EXPORT(TransposeTile);

void TransposeTile(const Runs& target, const Runs& source, int64_t rows, int64_t columns,
                   int64_t width) {
  HWY_DYNAMIC_DISPATCH(TransposeTile)(target, source, rows, columns, width);
}

}  // namespace tensorops
#endif
