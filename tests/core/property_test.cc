// Random programs give the reference's results, whatever the threads, tuning, layouts and target.
#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "core/engines/vector/target_name.h"
#include "gtest/gtest.h"
#include "tests/core/support/describe.h"
#include "tests/core/support/random_operations.h"
#include "tests/core/support/rounds.h"
#include "tests/core/support/targets.h"
#include "tests/core/support/trial.h"

namespace tensorops::testing {
namespace {

// Runs each case with several thread counts and instruction sets, and reports the smallest one that
// fails.
void RunTrials(const std::vector<Case>& cases) {
  std::vector<Expectation> expectations;
  expectations.reserve(cases.size());
  for (const Case& test_case : cases) {
    expectations.push_back({reference::Interpret(test_case.program, test_case.values)});
  }
  std::vector<std::string> failures;
  const std::vector<int64_t>& targets = VectorTargets();
  size_t turn = 0;
  for (const int thread_count : {1, 2, 8}) {
    ThreadPool threads(thread_count);
    for (int repeat = 0; repeat < 2; ++repeat, ++turn) {
      for (size_t i = 0; i < cases.size(); ++i) {
        const ScopedTarget target(targets[(i + turn) % targets.size()]);
        const absl::Status status =
            RunTrial(cases[i], expectations[i], threads, ~cases[i].seed * 8 + turn);
        if (status.ok()) continue;
        failures.push_back(Describe(cases[i]) + "\n" + std::to_string(thread_count) + " threads, " +
                           VectorTarget() + ", " + std::string(status.message()));
      }
    }
  }
  const auto shorter = [](const auto& a, const auto& b) { return a.size() < b.size(); };
  ASSERT_EQ(failures.size(), 0U) << *std::ranges::min_element(failures, shorter);
}

void CheckCases(int64_t count, const std::function<Case(uint64_t)>& make) {
  CheckRounds(count, make, RunTrials);
}

class OperationTest : public ::testing::TestWithParam<size_t> {
 protected:
  static void CheckSteps(int64_t count, Scale scale) {
    const Generator& generator = Generators()[GetParam()];
    CheckCases(count, [&](uint64_t seed) { return RandomStep(generator, seed, scale); });
  }
};

TEST_P(OperationTest, SmallCasesMatchTheReference) { CheckSteps(400, Scale::kSmall); }
TEST_P(OperationTest, MediumCasesMatchTheReference) { CheckSteps(30, Scale::kMedium); }

INSTANTIATE_TEST_SUITE_P(Each, OperationTest, ::testing::Range<size_t>(0, Generators().size()),
                         [](const auto& test) { return Generators()[test.param].name; });

TEST(GeneratorsTest, CoverEveryOperation) {
  std::vector<bool> covered(std::variant_size_v<Operation>);
  for (const Generator& generator : Generators()) {
    covered[RandomStep(generator, 0, Scale::kSmall).program.steps[0].operation.index()] = true;
  }
  EXPECT_EQ(covered, std::vector<bool>(covered.size(), true));
}

TEST(ModelStepsTest, MatchTheReferenceAtEveryWidth) { CheckCases(1000, RandomModelStep); }

TEST(ProgramTest, SmallProgramsWithAliasesMatchTheReference) {
  CheckCases(1000, [](uint64_t seed) { return RandomProgram(seed, Scale::kSmall); });
}

TEST(ProgramTest, MediumProgramsWithAliasesMatchTheReference) {
  CheckCases(20, [](uint64_t seed) { return RandomProgram(seed, Scale::kMedium); });
}

TEST(ProgramTest, ProgramsThatCutAndGrowMatchTheReference) {
  CheckCases(1000, [](uint64_t seed) { return RandomResizingProgram(seed, Scale::kSmall); });
  CheckCases(20, [](uint64_t seed) { return RandomResizingProgram(seed, Scale::kMedium); });
}

TEST(ExponentialMapTest, EveryRunGivesTheSameBitsNearTheReference) {
  CheckCases(300, [](uint64_t seed) { return RandomExponentialMap(seed, Scale::kSmall); });
  CheckCases(10, [](uint64_t seed) { return RandomExponentialMap(seed, Scale::kMedium); });
}

}  // namespace
}  // namespace tensorops::testing
