#include "tests/core/support/draw.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tensorops::testing {

using reference::FromFloat;
using reference::FromInteger;
using reference::IsInexact;

// SplitMix64: the standard distributions differ between libraries.
uint64_t Draw::Bits() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

int64_t Draw::Int(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(Bits() % static_cast<uint64_t>(high - low + 1));
}

double Draw::Real(double low, double high) {
  return low + (high - low) * std::ldexp(static_cast<double>(Bits() >> 11), -53);
}

Dims Draw::Shuffled(Dims values) {
  for (int64_t i = std::ssize(values) - 1; i > 0; --i) std::swap(values[i], values[Int(0, i)]);
  return values;
}

Dims Draw::Subset(const Dims& values, int64_t count) {
  Dims subset;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (Int(1, std::ssize(values) - i) <= count - std::ssize(subset)) subset.push_back(values[i]);
  }
  return subset;
}

// The common dtypes have the most fast paths, and so come up most.
Dtype Draw::AnyDtype() { return OneIn(5) ? Dtype::kF32 : From(kDtypes).dtype; }

Dtype Draw::IndexDtype() {
  if (OneIn(2)) return Among({Dtype::kI32, Dtype::kI64});
  return static_cast<Dtype>(Int(std::to_underlying(Dtype::kI8), std::to_underlying(Dtype::kU64)));
}

Scalar Draw::Small(Dtype dtype) {
  if (dtype == Dtype::kBool) return FromInteger(dtype, Int(0, 1));
  if (!IsInexact(dtype))
    return FromInteger(dtype, Int(KindOf(dtype) == DtypeKind::kSigned ? -3 : 0, 3));
  const auto part = [&] { return Among({-3.0, -2.0, -1.0, -0.0, 0.0, 1.0, 2.0, 3.0}); };
  const double real = part();
  return FromFloat(dtype, real, part());
}

Scalar Draw::Ordinary(Dtype dtype) {
  if (dtype == Dtype::kBool) return Small(dtype);
  if (!IsInexact(dtype)) return FromInteger(dtype, Bits());
  const double real = Real(-4, 4);
  return FromFloat(dtype, real, Real(-4, 4));
}

double Draw::ExtremeFloat(Dtype dtype) {
  const reference::FloatFormat format = reference::FormatOf(dtype);
  const double largest = std::ldexp(2 - std::ldexp(1, -format.fraction_bits), format.bias());
  const double smallest = std::ldexp(1, 1 - format.bias() - format.fraction_bits);
  const double integer_limit = std::ldexp(1, Among({7, 8, 15, 16, 31, 32, 63, 64}));
  const double any = std::ldexp(Real(1, 2), static_cast<int>(Int(-format.bias(), format.bias())));
  return Among({-1, 1}) * Among<double>({0, INFINITY, NAN, largest, smallest, any, integer_limit,
                                         integer_limit - 0.5, integer_limit - 1});
}

Scalar Draw::Extreme(Dtype dtype) {
  if (IsInexact(dtype)) {
    const double real = ExtremeFloat(dtype);
    return FromFloat(dtype, real, ExtremeFloat(dtype));
  }
  // Around the ends of the range, and around the ties of a conversion to a narrower float.
  const reference::Integer power = reference::Integer{1} << Int(0, 63);
  const auto edge = Among({reference::Lowest(dtype), reference::Highest(dtype), power,
                           power + (power >> Among({8, 11, 24, 53}))});
  return FromInteger(dtype, edge + Int(-1, 1));
}

Array Draw::Elements(Dtype dtype, const Dims& shape, ValueKind value_kind) {
  Array array = Array::Filled(shape, reference::Zero(dtype));
  const bool small = value_kind == ValueKind::kSummable || OneIn(3);
  const int64_t extreme_rarity = Among<int64_t>({1, 4, 100, INT32_MAX, INT32_MAX, INT32_MAX});
  const bool sparse = OneIn(8);
  for (Scalar& value : array.values) {
    if (value_kind == ValueKind::kNearOne) {
      const double real = Real(0.95, 1.05);
      value = FromFloat(dtype, real, Real(-0.05, 0.05));
    } else if (sparse && !OneIn(10)) {
      continue;
    } else if (!OneIn(extreme_rarity)) {
      value = small ? Small(dtype) : Ordinary(dtype);
    } else if (value_kind == ValueKind::kSummable) {
      value = FromFloat(dtype, Among<double>({INFINITY, -INFINITY, NAN, -0.0}));
    } else {
      value = Extreme(dtype);
    }
  }
  if (value_kind != ValueKind::kNearOne && OneIn(8)) {
    const Dims repeated = Subset(reference::Axes(array.rank()));
    for (const Dims& index : reference::IndexSpace(shape)) {
      Dims first = index;
      for (const int64_t d : repeated) first[d] = 0;
      array[index] = array[first];
    }
  }
  return array;
}

}  // namespace tensorops::testing
