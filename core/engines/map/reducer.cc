#include "core/engines/map/reducer.h"

#include <cstring>
#include <limits>
#include <utility>

#include "core/base/status.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/move.h"

namespace tensorops {
namespace {

constexpr int64_t kTileBytes = 16 << 10;

std::optional<Dtype> AccumulatorOf(Combiner combiner, Dtype dtype) {
  if (combiner != Combiner::kMean) {
    const bool exact = combiner == Combiner::kMin || combiner == Combiner::kMax;
    return IsHalf(dtype) && !exact ? Dtype::kF32 : dtype;
  }
  if (KindOf(dtype) == DtypeKind::kFloat) return Dtype::kF64;
  if (KindOf(dtype) == DtypeKind::kComplex) return Dtype::kC128;
  if (SizeOf(dtype) <= 2) return Dtype::kI64;
  return std::nullopt;
}

Scalar NeutralOf(Combiner combiner, Dtype dtype) {
  Scalar neutral;
  const auto set = [&](Dtype from, auto value) {
    ConvertElements(dtype, neutral.bytes, from, AsBytes(&value), 1);
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (combiner == Combiner::kAdd || combiner == Combiner::kMean) {
    set(Dtype::kC128, Complex<double>{-0.0, -0.0});
  } else if (combiner == Combiner::kMultiply) {
    set(Dtype::kF64, 1.0);
  } else if (combiner == Combiner::kMin) {
    set(Dtype::kC128, Complex<double>{kInfinity, kInfinity});
  } else if (combiner == Combiner::kMax && dtype != Dtype::kBool) {
    set(Dtype::kC128, Complex<double>{-kInfinity, -kInfinity});
  } else if (combiner == Combiner::kAnd) {
    set(Dtype::kI64, int64_t{-1});
  }
  return neutral;
}

template <typename T>
void DivideRows(std::byte* bytes, const int64_t* counts, int64_t rows, int64_t length) {
  T* sums = reinterpret_cast<T*>(bytes);
  for (int64_t row = 0; row < rows; ++row, sums += length) {
    const auto count = static_cast<T>(counts[row]);
    for (int64_t i = 0; i < length; ++i) {
      if constexpr (std::is_floating_point_v<T>) {
        sums[i] = count == 0 ? 0 : sums[i] / count;
      } else {
        sums[i] = count == 0 ? 0 : (sums[i] - (sums[i] < 0 ? count - 1 : 0)) / count;
      }
    }
  }
}

}  // namespace

absl::string_view NameOf(Combiner combiner) {
  static constexpr absl::string_view kNames[] = {"the default", "REPLACE", "ADD", "SUBTRACT",
                                                 "MULTIPLY",    "MIN",     "MAX", "AND",
                                                 "OR",          "XOR",     "MEAN"};
  return kNames[std::to_underlying(combiner)];
}

Reducer::Reducer(Combiner combiner, Dtype dtype, std::optional<Dtype> wide)
    : combiner_(combiner),
      dtype_(dtype),
      wide_(wide),
      loops_(wide_ ? FindCombineLoops(is_mean() ? Combiner::kAdd : combiner, *wide_)
                   : Int128AddLoops()) {}

absl::StatusOr<Reducer> Reducer::Of(Combiner combiner, Dtype dtype) {
  const Reducer reducer(combiner, dtype, AccumulatorOf(combiner, dtype));
  if (!reducer.loops_ || (reducer.is_mean() && dtype == Dtype::kBool)) {
    return InvalidArgument("combiner is ", NameOf(combiner), ", which has no meaning for ",
                           NameOf(dtype));
  }
  return reducer;
}

Reducer Reducer::ForWeights() const {
  return IsHalf(dtype_) && !widens() ? Reducer(combiner_, dtype_, Dtype::kF32) : *this;
}

SumLoop Reducer::FindSumLoop() const {
  const bool adds = combiner_ == Combiner::kAdd || is_mean();
  return adds && wide_ ? tensorops::FindSumLoop(dtype_, *wide_) : nullptr;
}

bool Reducer::is_exact() const {
  const bool picks = combiner_ == Combiner::kMin || combiner_ == Combiner::kMax;
  // Order matters to a complex min or max: of two NaNs the first wins, and they may differ in their
  // other part.
  return IsInteger(dtype_) || dtype_ == Dtype::kBool ||
         (picks && KindOf(dtype_) != DtypeKind::kComplex);
}

Scalar Reducer::neutral() const { return wide_ ? NeutralOf(combiner_, *wide_) : Scalar(); }

Scalar Reducer::identity() const {
  return combiner_ == Combiner::kAdd || is_mean() ? Scalar() : neutral();
}

void Reducer::Widen(std::byte* sums, const std::byte* source, int64_t count) const {
  if (wide_) return ConvertElements(*wide_, sums, dtype_, source, count);
  VisitDtype(dtype_, [&]<typename T>(T) {
    if constexpr (IntegerElement<T> && sizeof(T) > 2) {
      std::copy_n(reinterpret_cast<const T*>(source), count, reinterpret_cast<Int128*>(sums));
    }
  });
}

void Reducer::Narrow(std::byte* target, const std::byte* sums, int64_t count) const {
  if (wide_) return ConvertElements(dtype_, target, *wide_, sums, count);
  // On a little-endian machine, an Int128 is truncated by copying its first bytes.
  MoveRuns({target, SizeOf(dtype_)}, {const_cast<std::byte*>(sums), size()}, count, SizeOf(dtype_));
}

Scalar Reducer::Widened(const std::byte* element) const {
  Scalar wide;
  Widen(wide.bytes, element, 1);
  return wide;
}

void Reducer::Fill(std::byte* sums, const Scalar& value, int64_t count) const {
  Scalar source = value;
  MoveRuns({sums, size()}, {source.bytes}, count, size());
}

void Reducer::Load(const Runs& sums, const Runs& source, int64_t count, int64_t length) const {
  if (!widens()) return MoveRuns(sums, source, count, length * size());
  const int64_t element = SizeOf(dtype_);
  if (sums.IsPacked(count, length * size()) && source.IsPacked(count, length * element)) {
    return Widen(sums[0], source[0], count * length);
  }
  if (wide_ && TryConvertRuns(*wide_, sums, dtype_, source, count, length)) return;
  alignas(kCacheLine) std::byte packed[kTileBytes];
  alignas(kCacheLine) std::byte wide[kTileBytes];
  ForEachTile(count, length, kTileBytes / size(), [&](Range rows, Range columns) {
    const int64_t bytes = columns.size() * size();
    const Runs to = sums.From(rows.begin, columns.begin * size());
    const bool direct = to.IsPacked(rows.size(), bytes);
    MoveRuns({packed, columns.size() * element}, source.From(rows.begin, columns.begin * element),
             rows.size(), columns.size() * element);
    Widen(direct ? to[0] : wide, packed, rows.size() * columns.size());
    if (!direct) MoveRuns(to, {wide, bytes}, rows.size(), bytes);
  });
}

void Reducer::Store(const Runs& target, std::byte* sums, int64_t count, int64_t length) const {
  if (!widens()) return MoveRuns(target, {sums, length * size()}, count, length * size());
  const int64_t element = SizeOf(dtype_);
  if (target.IsPacked(count, length * element) && !target.cold)
    return Narrow(target[0], sums, count * length);
  const bool streams = target.cold && target.offsets == nullptr;
  if (wide_ && !streams &&
      TryConvertRuns(dtype_, target, *wide_, {sums, length * size()}, count, length))
    return;
  alignas(kCacheLine) std::byte packed[kTileBytes];
  ForEachTile(count, length, kTileBytes / size(), [&](Range rows, Range columns) {
    const int64_t bytes = columns.size() * element;
    Narrow(packed, sums + (rows.begin * length + columns.begin) * size(),
           rows.size() * columns.size());
    MoveRuns(target.From(rows.begin, columns.begin * element), {packed, bytes}, rows.size(), bytes);
  });
}

void Reducer::Accumulate(const Runs& sums, const Runs& source, int64_t count, int64_t length,
                         const Runs* weights) const {
  // Single elements at scattered addresses are first gathered into a tile. That is faster than
  // loading each between additions that depend on one another.
  const bool gathers = length == 1 && source.cold && source.offsets != nullptr && !sums.cold;
  if (!widens() && weights == nullptr && !gathers) return loops_.runs(sums, source, count, length);
  alignas(kCacheLine) std::byte tile[kTileBytes];
  ForEachTile(count, length, kTileBytes / size(), [&](Range rows, Range columns) {
    const Runs packed{tile, columns.size() * size()};
    Load(packed, source.From(rows.begin, columns.begin * SizeOf(dtype_)), rows.size(),
         columns.size());
    if (weights != nullptr) {
      alignas(kCacheLine) std::byte column[kTileBytes];
      alignas(kCacheLine) std::byte factors[kTileBytes];
      Load({column, size()}, weights->From(rows.begin), rows.size(), 1);
      for (int64_t row = 0; columns.size() > 1 && row < rows.size(); ++row) {
        MoveRuns({factors + row * packed.step, size()}, {column + row * size()}, columns.size(),
                 size());
      }
      FindCombineLoops(Combiner::kMultiply, wide_.value_or(dtype_))
          .fold({.target = packed,
                 .first = packed,
                 .source = {columns.size() > 1 ? factors : column},
                 .length = rows.size() * columns.size()});
    }
    loops_.runs(sums.From(rows.begin, columns.begin * size()), packed, rows.size(), columns.size());
  });
}

void Reducer::Divide(std::byte* sums, const int64_t* counts, int64_t rows, int64_t length) const {
  if (!wide_) return DivideRows<Int128>(sums, counts, rows, length);
  if (wide_ == Dtype::kI64) return DivideRows<int64_t>(sums, counts, rows, length);
  DivideRows<double>(sums, counts, rows, wide_ == Dtype::kC128 ? 2 * length : length);
}

}  // namespace tensorops
