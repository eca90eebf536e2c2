// Seeded fills: the same values however they are made, and the distribution that was asked for.
#include <algorithm>
#include <cmath>
#include <string>

#include "core/engines/vector/target_name.h"
#include "tests/core/support/run.h"
#include "tests/core/support/targets.h"

namespace tensorops::testing {
namespace {

constexpr int64_t kCount = 20001;

std::string BytesOf(const Fill& fill, const Context& context = {}) {
  const Tensor tensor = RunStep(fill, {}, context);
  return {tensor.span<char>().data(), tensor.span<char>().size()};
}

std::vector<Fill> RandomFills() {
  std::vector<Fill> fills;
  for (const DtypeInfo& info : kDtypes) {
    const bool real = info.kind == DtypeKind::kFloat;
    if (real || IsInteger(info.dtype))
      fills.push_back({"", info.dtype, {kCount}, Uniform{3, 100}, {}, 7});
    if (real) fills.push_back({"", info.dtype, {kCount}, {}, Normal{1, 2}, 7});
  }
  return fills;
}

// The Kolmogorov-Smirnov distance from a cumulative distribution.
double DistanceFrom(double (*cumulative)(double), const Fill& fill) {
  std::vector<double> values;
  for (const Scalar& value : ToArray(RunStep(fill)).values) values.push_back(value.real);
  std::ranges::sort(values);
  double distance = values.empty() ? 1 : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    distance =
        std::max(distance, std::abs(cumulative(values[i]) - static_cast<double>(i) / kCount));
  }
  return distance;
}

TEST(RandomFillTest, IsTheSameAtAnyThreadCountAndOnAnyTarget) {
  for (const Fill& fill : RandomFills()) {
    const std::string expected = BytesOf(fill);
    for (const int thread_count : {1, 2, 8}) {
      ThreadPool threads(thread_count);
      for (const int64_t bit : VectorTargets()) {
        const ScopedTarget target(bit);
        const Context context{.threads = &threads, .tuning = {.task_bytes = 333 * thread_count}};
        EXPECT_TRUE(BytesOf(fill, context) == expected)
            << NameOf(*fill.dtype) << ", " << thread_count << " threads, " << VectorTarget();
      }
    }
  }
}

TEST(RandomFillTest, PartsMakeUpTheWhole) {
  for (const Fill& whole : RandomFills()) {
    std::string joined;
    Fill part = whole;
    for (const int64_t size : {int64_t{1}, int64_t{6}, int64_t{994}, kCount - 1001}) {
      part.shape = {size};
      joined += BytesOf(part);
      part.first_position += size;
    }
    EXPECT_TRUE(joined == BytesOf(whole)) << NameOf(*whole.dtype);
  }
}

TEST(RandomFillTest, AnotherSeedGivesAnotherSequence) {
  for (const uint64_t seed : {uint64_t{8}, 7 + (uint64_t{1} << 40)}) {
    const std::string first = BytesOf({"", Dtype::kF64, {1000}, Uniform{}, {}, 7});
    const std::string other = BytesOf({"", Dtype::kF64, {1000}, Uniform{}, {}, seed});
    EXPECT_EQ(first.find(other.substr(4000, 8)), std::string::npos);
  }
}

TEST(RandomFillTest, UniformValuesReachTheLowEndAndNeverTheHigh) {
  for (const Dtype dtype : {Dtype::kI8, Dtype::kI64, Dtype::kF16, Dtype::kBF16}) {
    const Tensor values = RunStep(Fill{"", dtype, {kCount}, Uniform{-3, -1}, {}, 1});
    const auto extreme = [&](Combiner combiner) {
      const Tensor found = RunStep(Reduce{"x", {0}, combiner}, {{"x", values}});
      return reference::ConvertTo(Dtype::kF64, ToArray(found).values.at(0)).real;
    };
    EXPECT_EQ(extreme(Combiner::kMin), -3) << NameOf(dtype);
    EXPECT_LT(extreme(Combiner::kMax), -1) << NameOf(dtype);
    EXPECT_GE(extreme(Combiner::kMax), -2) << NameOf(dtype);
  }
}

// A true sample of this size is farther than 0.015 about once in 4,000 seeds.
TEST(RandomFillTest, FollowsItsDistribution) {
  for (const Dtype dtype : {Dtype::kF32, Dtype::kF64}) {
    EXPECT_LT(DistanceFrom([](double x) { return (x + 2) / 5; },
                           {"", dtype, {kCount}, Uniform{-2, 3}, {}, 1}),
              0.015);
    EXPECT_LT(DistanceFrom([](double x) { return std::erfc((1 - x) / (2 * std::sqrt(2))) / 2; },
                           {"", dtype, {kCount}, {}, Normal{1, 2}, 1}),
              0.015);
  }
}

}  // namespace
}  // namespace tensorops::testing
