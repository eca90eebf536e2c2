// Gives each request a little more memory at every try, so that each allocation fails in turn.
#include <gtest/gtest.h>

#include <random>

#include "core/base/status.h"
#include "tests/server/random_writes.h"
#include "tests/server/simulated_disk.h"

namespace tensorops::server {
namespace {

class MemoryShortageTest : public testing::TestWithParam<bool> {
 protected:
  // Returns how many tries failed.
  int RunWithLeastMemory(Request request, int64_t step) {
    request.options.ephemeral = GetParam();
    request.options.request_id = absl::StrCat(++requests_);
    const Contents before = store_->ReadAll();
    MemoryPool& pool = store_->pool();
    const int64_t used = pool.used();
    for (int tries = 0;; ++tries) {
      const absl::Status status = [&] {
        const auto taken = pool.Reserve(pool.limit() - pool.used() - tries * step);
        return store_->Run(request).status();
      }();
      if (status.ok()) return tries;
      EXPECT_EQ(CauseOf(status), Cause::kMemory) << status;
      EXPECT_EQ(OutcomeOf(status), WriteOutcome::kNotApplied);
      EXPECT_EQ(pool.used(), used);
      EXPECT_TRUE(store_->ReadAll() == before) << "with " << tries * step << " bytes free";
      if (HasFailure()) return tries;
    }
  }

  SimulatedDisk disk_{SimulatedFolder()};
  const std::unique_ptr<TestStore> store_ = TestStore::Open(SmallOptions(disk_)).value();
  int requests_ = 0;
};

TEST_P(MemoryShortageTest, AnUpdateBeforeAFailedCopyIsUndone) {
  RunWithLeastMemory({.program = {{Zeros("@a", {4})}}}, 8);
  Request request = AddOne({"@a"}, {1});
  request.program.steps.push_back({Copy{.operand = "@a"}, {"@a"}});
  EXPECT_GT(RunWithLeastMemory(request, 8), 0);
  EXPECT_EQ(store_->ReadAll()["@a"].values, Values({0, 1, 0, 0}));
}

TEST_P(MemoryShortageTest, ARandomWriteThatFailsChangesNothing) {
  std::mt19937_64 random(2);
  int failures = 0;
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    RandomWrite write = DrawWrite({store_->ReadAll()}, /*any_kind=*/false, random);
    Program& program = write.request.program;
    // Later steps and outputs can fail after an update has been made.
    if (!program.steps.empty()) {
      const Name name = program.steps.back().results.front();
      if (i % 3 == 1) program.steps.push_back({Copy{.operand = name}, {name}});
      if (i % 2 == 1) program.outputs = {name};
    }
    failures += RunWithLeastMemory(write.request, 256);
    EXPECT_TRUE(HaveSameValuesAndAttributes(store_->ReadAll(), write.after.tensors));
  }
  EXPECT_GT(failures, 100);
}

INSTANTIATE_TEST_SUITE_P(Kinds, MemoryShortageTest, testing::Bool(),
                         [](const auto& kind) { return kind.param ? "ephemeral" : "durable"; });

}  // namespace
}  // namespace tensorops::server
