#include "core/kernels/vector/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/vector/transpose.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A square of 16-byte rows. Interleaving its two halves log2(side) times transposes it.
template <typename T, size_t... kRow>
HWY_INLINE void TransposeSquare(std::byte* to, int64_t to_step, const std::byte* from,
                                int64_t from_step, std::index_sequence<kRow...> /*rows*/) {
  constexpr int64_t kSide = sizeof...(kRow);
#if HWY_TARGET == HWY_SCALAR
  for (int64_t column = 0; column < kSide; ++column) {
    (std::memcpy(to + int64_t{kRow} * to_step + column * sizeof(T),
                 from + column * from_step + kRow * sizeof(T), sizeof(T)),
     ...);
  }
#else
  const hn::Full128<T> d;
  using V = hn::Vec<decltype(d)>;
  V rows[] = {hn::LoadU(d, reinterpret_cast<const T*>(from + int64_t{kRow} * from_step))...};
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
template <typename T>
void TransposeAs(const Runs target, const Runs source, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  for (int64_t top = 0; top < rows; top += kSide) {
    const int64_t row = std::min(top, rows - kSide);
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t column = std::min(left, columns - kSide);
      TransposeSquare<T>(target.base + row * target.step + column * sizeof(T), target.step,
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
