// EXP, LOG and POW are within one ulp of long double's answer, with the same bits on every target.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/support/run.h"
#include "tests/core/support/targets.h"

namespace tensorops::testing {
namespace {

using Reals = std::vector<long double>;

constexpr int64_t kSamples = 20000;
constexpr long double kInfinite = std::numeric_limits<long double>::infinity();

Array ArrayOf(Dtype dtype, const Reals& values) {
  Array array{dtype, {std::ssize(values)}};
  array.values.reserve(values.size());
  for (const long double value : values) array.values.push_back(reference::FromFloat(dtype, value));
  return array;
}

// Where the true value is 0, infinite or NaN, or rounds to infinity, only that answer is right.
long double UlpsFrom(long double truth, const Scalar& actual) {
  const Scalar rounded = reference::FromFloat(actual.dtype, truth);
  if (truth == 0 || !std::isfinite(rounded.real) || !std::isfinite(actual.real)) {
    return Identical(actual, rounded) ? 0 : kInfinite;
  }
  if (std::signbit(actual.real) != std::signbit(truth)) return kInfinite;
  const reference::FloatFormat format = reference::FormatOf(actual.dtype);
  const int exponent = std::max(std::ilogb(truth), 1 - format.bias());
  return std::ldexp(std::abs(actual.real - truth), format.fraction_bits - exponent);
}

class ExponentialTest : public ::testing::TestWithParam<Dtype> {
 protected:
  // The error must be less than one ulp, so a true value that the dtype holds is given exactly.
  static void ExpectAccurate(Opcode op, const Reals& xs, const Reals& ys = {}) {
    const Array x = ArrayOf(GetParam(), xs);
    const Array y = ys.empty() ? x : ArrayOf(GetParam(), ys);
    Instruction instruction{"out", op, {"x0"}};
    if (op == Opcode::kPow) instruction.operands.emplace_back("x1");
    const auto compute = [&] {
      return RunStep(Map{{"x", "y"}, Computation{{instruction}, {"out"}}},
                     {{"x", ToTensor(x)}, {"y", ToTensor(y)}});
    };
    const Array actual = ToArray(compute());
    for (size_t i = 0; i < xs.size(); ++i) {
      const long double a = x.values[i].real;
      const long double b = y.values[i].real;
      const long double truth = op == Opcode::kExp   ? std::exp(a)
                                : op == Opcode::kLog ? std::log(a)
                                                     : std::pow(a, b);
      ASSERT_LT(UlpsFrom(truth, actual.values[i]), 1)
          << std::hexfloat << a << ", " << b << " gives " << actual.values[i].real;
    }
    for (const int64_t target : VectorTargets()) {
      const ScopedTarget scoped(target);
      EXPECT_TRUE(Holds(compute(), actual)) << "target " << target;
    }
  }

  static Reals Samples(const std::function<long double()>& next) {
    Reals values(kSamples);
    std::ranges::generate(values, next);
    return values;
  }

  Reals SpecialValues() const {
    const long double least = std::ldexp(1.0L, least_exponent_);
    const long double epsilon = std::ldexp(1.0L, -format_.fraction_bits);
    const long double greatest = std::ldexp(2 - epsilon, format_.bias());
    Reals values = {0, 0.5, 1, 1.5, 2, 3, 4, 10, kInfinite, NAN};
    values.append_range(Reals{least, least / epsilon, greatest, 1 + epsilon, 1 - epsilon / 2});
    // The largest fraction, the largest odd number, and an even one.
    values.append_range(Reals{1 / epsilon - 0.5L, 2 / epsilon - 1, 2 / epsilon});
    for (const long double value : Reals(values)) values.push_back(-value);
    return values;
  }

  long double AnyMagnitude() {
    return std::ldexp(draw_.Real(1, 2), draw_.Int(least_exponent_, format_.bias()));
  }

  // The logarithm of a value anywhere in the dtype's range, or a little outside it.
  long double AnyLogarithm() {
    return draw_.Real(least_exponent_ - 2, format_.bias() + 2) * std::log(2.0L);
  }

  const reference::FloatFormat format_ = reference::FormatOf(GetParam());
  const int least_exponent_ = 1 - format_.bias() - format_.fraction_bits;
  Draw draw_{1};
};

TEST_P(ExponentialTest, ExpIsWithinOneUlp) {
  ExpectAccurate(Opcode::kExp, SpecialValues());
  ExpectAccurate(Opcode::kExp, Samples([&] { return AnyLogarithm(); }));
  ExpectAccurate(Opcode::kExp, Samples([&] { return AnyMagnitude() * draw_.Among({-1, 1}); }));
}

TEST_P(ExponentialTest, LogIsWithinOneUlp) {
  ExpectAccurate(Opcode::kLog, SpecialValues());
  ExpectAccurate(Opcode::kLog, Samples([&] { return AnyMagnitude(); }));
  ExpectAccurate(Opcode::kLog, Samples([&] { return draw_.Real(0.3, 3); }));
}

TEST_P(ExponentialTest, PowHasTheSpecialValuesOfC) {
  const Reals specials = SpecialValues();
  for (const long double exponent : specials) {
    ExpectAccurate(Opcode::kPow, specials, Reals(specials.size(), exponent));
  }
}

// A base's logarithm must be most precise where the power is nearly out of range.
TEST_P(ExponentialTest, PowIsWithinOneUlpOverItsWholeRange) {
  for (const Reals& bases :
       {Samples([&] { return AnyMagnitude(); }), Samples([&] { return draw_.Real(0.5, 2); })}) {
    auto base = bases.begin();
    ExpectAccurate(Opcode::kPow, bases,
                   Samples([&] { return AnyLogarithm() / std::log(*base++); }));
  }
  ExpectAccurate(Opcode::kPow, Samples([&] { return draw_.Int(-40, 40); }),
                 Samples([&] { return draw_.Int(-12, 12); }));
}

INSTANTIATE_TEST_SUITE_P(Each, ExponentialTest,
                         ::testing::Values(Dtype::kF16, Dtype::kBF16, Dtype::kF32, Dtype::kF64),
                         [](const auto& test) { return std::string(NameOf(test.param)); });

}  // namespace
}  // namespace tensorops::testing
