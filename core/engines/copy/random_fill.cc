#include "core/engines/copy/random_fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/status.h"
#include "core/engines/vector/convert.h"
#include "core/engines/vector/random.h"
#include "core/engines/vector/runs.h"
#include "core/tensor/element.h"

namespace tensorops {
namespace {

constexpr int64_t kBlock = 1024;

// Fills `target` a block at a time: make(values, position, count) writes values of type T, whose
// dtype is `from`, and these are converted to the target's dtype.
template <typename T, typename Make>
absl::Status Generate(const Tensor& target, Dtype from, RandomSequence sequence,
                      const Context& context, Make make) {
  return context.ParallelFor(target.element_count(), 16, [&](Range range, int /*worker*/) {
    alignas(kCacheLine) T values[kBlock];
    for (int64_t first = range.begin; first < range.end; first += kBlock) {
      const int64_t count = std::min(kBlock, range.end - first);
      make(values, sequence.first_position + first, count);
      ConvertElements(target.dtype(), target.data() + first * target.element_size(), from,
                      AsBytes(values), count);
    }
  });
}

// With `at_least`, returns the least value of a float dtype that is >= `bound`. Without, returns
// the greatest that is < `bound`.
double NearestInside(Dtype dtype, double bound, bool at_least) {
  uint64_t bits = 0;
  double value = 0;
  ConvertElements(dtype, AsBytes(&bits), Dtype::kF64, AsBytes(&bound), 1);
  ConvertElements(Dtype::kF64, AsBytes(&value), dtype, AsBytes(&bits), 1);
  if (at_least == (value >= bound)) return value;
  const uint64_t sign = uint64_t{1} << (8 * SizeOf(dtype) - 1);
  if (value == 0) bits = at_least ? 0 : sign;
  bits += at_least == (bits < sign) ? 1 : -1;
  ConvertElements(Dtype::kF64, AsBytes(&value), dtype, AsBytes(&bits), 1);
  return value;
}

absl::Status FillUniformIntegers(const Tensor& target, const Uniform& uniform,
                                 RandomSequence sequence, const Context& context) {
  const bool is_signed = KindOf(target.dtype()) == DtypeKind::kSigned;
  const int bits = target.dtype() == Dtype::kBool ? 1 : 8 * static_cast<int>(target.element_size());
  const double end = std::ldexp(1.0, bits - (is_signed ? 1 : 0));
  const double low = std::ceil(uniform.low);
  const double high = std::ceil(uniform.high);
  if (low < (is_signed ? -end : 0) || high > end || low == high) {
    return InvalidArgument("uniform is from ", uniform.low, " up to ", uniform.high,
                           ", but must hold some values of ", NameOf(target.dtype()),
                           " and no others");
  }
  __extension__ using Uint128 = unsigned __int128;
  const auto least = static_cast<uint64_t>(static_cast<Int128>(low));
  const auto span = static_cast<Uint128>(static_cast<Int128>(high) - static_cast<Int128>(low));
  return Generate<uint64_t>(target, Dtype::kU64, sequence, context,
                            [&](uint64_t* values, uint64_t position, int64_t count) {
                              RandomBits(values, sequence.seed, position, count);
                              for (int64_t i = 0; i < count; ++i)
                                values[i] = least + static_cast<uint64_t>(values[i] * span >> 64);
                            });
}

}  // namespace

absl::Status FillRandom(const Tensor& target, const Uniform& uniform, RandomSequence sequence,
                        const Context& context) {
  const Dtype dtype = target.dtype();
  if (!(uniform.low < uniform.high) || !std::isfinite(uniform.high - uniform.low)) {
    return InvalidArgument("uniform is from ", uniform.low, " up to ", uniform.high,
                           ", but low must be less than high, and both finite");
  }
  if (KindOf(dtype) == DtypeKind::kComplex) {
    return InvalidArgument("uniform has no meaning for ", NameOf(dtype));
  }
  if (KindOf(dtype) != DtypeKind::kFloat)
    return FillUniformIntegers(target, uniform, sequence, context);
  // Rounding to the dtype must not reach `high`, or fall below `low`.
  const double least = NearestInside(dtype, uniform.low, /*at_least=*/true);
  const double most = NearestInside(dtype, uniform.high, /*at_least=*/false);
  if (least > most) {
    return InvalidArgument("uniform is from ", uniform.low, " up to ", uniform.high,
                           ", which holds no value of ", NameOf(dtype));
  }
  return Generate<double>(target, Dtype::kF64, sequence, context,
                          [&](double* values, uint64_t position, int64_t count) {
                            RandomUniform(values, sequence.seed, position, count, uniform.low,
                                          uniform.high - uniform.low, least, most);
                          });
}

absl::Status FillRandom(const Tensor& target, const Normal& normal, RandomSequence sequence,
                        const Context& context) {
  if (KindOf(target.dtype()) != DtypeKind::kFloat) {
    return InvalidArgument("normal has no meaning for ", NameOf(target.dtype()));
  }
  if (!std::isfinite(normal.mean) || !std::isfinite(normal.stddev) || normal.stddev <= 0) {
    return InvalidArgument("normal has mean ", normal.mean, " and stddev ", normal.stddev,
                           ", but both must be finite, and stddev more than 0");
  }
  return Generate<double>(target, Dtype::kF64, sequence, context,
                          [&](double* values, uint64_t position, int64_t count) {
                            RandomNormal(values, sequence.seed, position, count, normal.mean,
                                         normal.stddev);
                          });
}

}  // namespace tensorops
