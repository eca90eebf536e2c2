// Conversions on every instruction set: of f16 and bf16, over every bit pattern.
#include <cmath>
#include <cstdint>
#include <numeric>

#include "core/engines/vector/target_name.h"
#include "tests/core/support/run.h"
#include "tests/core/support/targets.h"

namespace tensorops::testing {
namespace {

using reference::ConvertTo;
using reference::FromFloat;

constexpr int64_t kPatterns = 1 << 16;

Tensor EveryPattern(Dtype half) {
  Tensor tensor = MakeTensor(half, {kPatterns});
  std::ranges::iota(tensor.span<uint16_t>(), 0);
  return tensor;
}

// Returns, in the dtype `wide`: each value of `half`, the midpoint between it and the next one, and
// that midpoint's two neighbours.
Array AroundEveryTie(Dtype half, Dtype wide) {
  const Array halves = ToArray(EveryPattern(half));
  Array array{wide};
  for (int64_t i = 1; i + 1 < kPatterns; ++i) {
    const double value = halves.values[i - 1].real;
    const double next = halves.values[i].real;
    // The tie that rounds to infinity is as far above the largest half as the one before is below.
    const double tie = std::isinf(next) ? value + (value - halves.values[i - 2].real) / 2
                                        : value + (next - value) / 2;
    array.values.push_back(FromFloat(wide, value));
    array.values.push_back(FromFloat(wide, tie));
    for (const float toward : {-INFINITY, INFINITY}) {
      array.values.push_back(FromFloat(wide, wide == Dtype::kF32
                                                 ? std::nextafter(static_cast<float>(tie), toward)
                                                 : std::nextafter(tie, double{toward})));
    }
  }
  array.shape = {std::ssize(array.values)};
  return array;
}

void ExpectOnEveryTarget(const Operation& operation, const Tensor& input, const Array& expected) {
  for (const int64_t bit : VectorTargets()) {
    const ScopedTarget target(bit);
    const Array actual = ToArray(RunStep(operation, {{"x", input}}));
    ASSERT_EQ(actual.type(), expected.type());
    size_t i = 0;
    while (i < actual.values.size() && Identical(actual.values[i], expected.values[i])) ++i;
    ASSERT_EQ(i, actual.values.size())
        << VectorTarget() << " makes " << ToString(actual.values[i]) << " of "
        << ToString(ToArray(input).values[i]) << ", not " << ToString(expected.values[i]);
  }
}

void ExpectConversion(const Tensor& input, Dtype dtype) {
  Array expected = ToArray(input);
  expected.dtype = dtype;
  for (Scalar& value : expected.values) value = ConvertTo(dtype, value);
  ExpectOnEveryTarget(Convert{"x", dtype}, input, expected);
}

class HalfTest : public ::testing::TestWithParam<Dtype> {};

TEST_P(HalfTest, EveryPatternWidensExactly) {
  for (const Dtype dtype : {Dtype::kF32, Dtype::kF64})
    ExpectConversion(EveryPattern(GetParam()), dtype);
}

TEST_P(HalfTest, EveryPatternConvertsToNarrowDtypes) {
  for (const Dtype dtype : {Dtype::kF16, Dtype::kBF16, Dtype::kI16, Dtype::kBool}) {
    ExpectConversion(EveryPattern(GetParam()), dtype);
  }
}

TEST_P(HalfTest, FloatsRoundOnceToNearestEven) {
  for (const Dtype wide : {Dtype::kF32, Dtype::kF64}) {
    ExpectConversion(ToTensor(AroundEveryTie(GetParam(), wide)), GetParam());
  }
}

TEST_P(HalfTest, NansWithOnlyLowBitsStayNans) {
  const Tensor nans = MakeTensor(Dtype::kF32, {100});
  for (uint32_t i = 0; i < 100; ++i) nans.span<uint32_t>()[i] = (i << 31) + 0x7f800001 + i;
  ExpectConversion(nans, GetParam());
}

TEST_P(HalfTest, EveryPatternSurvivesAnAccumulator) {
  const Tensor input = EveryPattern(GetParam());
  Array doubled = ToArray(input);
  for (Scalar& value : doubled.values) value = Compute(Opcode::kAdd, value, value);
  ExpectOnEveryTarget(UpdateSubview{"x", {{0}, {kPatterns}}, "x", {Combiner::kAdd}}, input,
                      doubled);
}

INSTANTIATE_TEST_SUITE_P(Each, HalfTest, ::testing::Values(Dtype::kF16, Dtype::kBF16),
                         [](const auto& test) { return std::string(NameOf(test.param)); });

// Anchors the reference, which the tests above trust, to the formats' definitions.
TEST(ReferenceTest, HalvesHaveTheirStandardBits) {
  const auto bits = [](Dtype dtype, long double value) {
    return MakeTensor(dtype, {}, {value}).span<uint16_t>()[0];
  };
  EXPECT_EQ(bits(Dtype::kF16, -2), 0xc000);
  EXPECT_EQ(bits(Dtype::kF16, 65519), 0x7bff);
  EXPECT_EQ(bits(Dtype::kF16, 65520), 0x7c00);
  EXPECT_EQ(bits(Dtype::kF16, 0x1p-24), 0x0001);
  EXPECT_EQ(bits(Dtype::kF16, 0x1p-25), 0x0000);
  EXPECT_EQ(bits(Dtype::kBF16, 257), 0x4380);
  EXPECT_EQ(bits(Dtype::kBF16, 259), 0x4382);
}

#if defined(__x86_64__)
TEST(TargetsTest, TheTestsReachMoreThanOneInstructionSet) { EXPECT_GT(VectorTargets().size(), 1U); }
#endif

TEST(ConvertTest, TruncatesTowardZeroBesideTheEndsOfI32) {
  const Tensor input = MakeTensor(
      Dtype::kF64, {8},
      {-0x1p31 + 0.5, -0x1p31 - 0.5, 0x1p31 - 1.5, 0x1p31 - 0.5, -0.5, NAN, -INFINITY, 0x1p31});
  const Tensor expected =
      MakeTensor(Dtype::kI32, {8},
                 {INT32_MIN + 1, INT32_MIN, INT32_MAX - 1, INT32_MAX, 0, 0, INT32_MIN, INT32_MAX});
  ExpectOnEveryTarget(Convert{"x", Dtype::kI32}, input, ToArray(expected));
}

}  // namespace
}  // namespace tensorops::testing
