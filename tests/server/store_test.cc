// The store and the scatter engine under many threads. `./dev soak` runs this with ThreadSanitizer.
#include "server/store/store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/failure.h"
#include "tests/server/test_store.h"

namespace tensorops::server {
namespace {

class StoreTest : public testing::Test {
 protected:
  StoreTest() { Reopen(); }

  void Reopen() {
    store_ = nullptr;
    store_ = TestStore::Open({.disk = {.data_dir = folder_.path(),
                                       .checkpoint_bytes = 32 << 10,
                                       .tuning = {.idle_time = absl::Milliseconds(20)}}})
                 .value();
  }

  absl::StatusOr<Reply> Run(Request request) { return store_->Run(std::move(request)); }

  absl::StatusOr<Reply> Add(const Names& names, const Values& ids, RequestOptions options = {}) {
    return Run(AddOne(names, ids, std::move(options)));
  }

  std::vector<Values> Read(const Names& names) {
    std::vector<Values> all;
    for (auto& [name, stored] : store_->Read(names).value())
      all.push_back(std::move(stored.values));
    return all;
  }

  const TemporaryFolder folder_;
  std::unique_ptr<TestStore> store_;
};

TEST_F(StoreTest, RequestsOnOverlappingTensorsAreWholeAndNeverDeadlock) {
  ASSERT_TRUE(Run({.program = {{Zeros("@a", {64}), Zeros("@b", {64}), Zeros("@c", {64})}}}).ok());
  const std::vector<Names> pairs = {{"@a", "@b"}, {"@b", "@c"}, {"@c", "@a"}};
  InThreads(8, [&](int thread) {
    for (int round = 0; round < 50; ++round) {
      if (thread < 6) {
        EXPECT_TRUE(Add(pairs[thread % 3], {0, 63}).ok());
        EXPECT_EQ(Add(pairs[thread % 3], {0, 64}).status().code(), absl::StatusCode::kOutOfRange);
      } else {
        const std::vector<Values> seen = Read({"@a", "@b", "@c"});
        EXPECT_EQ((seen[0][0] + seen[1][0] + seen[2][63]) % 2, 0);
        EXPECT_EQ(store_->store().List("@", "", 9, {})->size(), 3);
      }
    }
  });
  Reopen();
  for (const Values& values : Read({"@a", "@b", "@c"})) EXPECT_EQ(values[63], 200);
}

TEST_F(StoreTest, EachIdIsAppliedByOneOfItsSenders) {
  ASSERT_TRUE(Run({.program = {{Zeros("@n", {1})}}}).ok());
  std::atomic<int> applied = 0;
  InThreads(6, [&](int /*thread*/) {
    for (int id = 0; id < 50; ++id) {
      applied += Add({"@n"}, {0}, {.request_id = absl::StrCat(id)}).value().replayed ? 0 : 1;
    }
  });
  EXPECT_EQ(applied, 50);
  EXPECT_EQ(Read({"@n"})[0][0], 50);
}

TEST_F(StoreTest, OneOfTheWritersAtAVersionWins) {
  Versions versions = Run({.program = {{Zeros("@n", {1})}}}).value().versions;
  for (int round = 1; round <= 20; ++round) {
    InThreads(4,
              [&](int /*thread*/) { Add({"@n"}, {0}, {.if_versions = versions}).IgnoreError(); });
    ASSERT_EQ(Read({"@n"})[0][0], round);
    versions = {{"@n", store_->store().List("@n", "", 1, {})->front().version}};
  }
}

TEST_F(StoreTest, DownloadsSeeOneVersionWhileWritersChangeAndReplaceTheTensor) {
  constexpr int64_t kSize = 400'000;
  const Request create{.program = {{Zeros("@t", {kSize})}}, .options = {.ephemeral = true}};
  ASSERT_TRUE(Run(create).ok());
  Values ids;
  for (int64_t id = 0; id < kSize; id += 3001) ids.push_back(id);
  std::atomic<int> reading = 2;
  InThreads(4, [&](int thread) {
    if (thread < 2) {
      for (int round = 0; round < 15; ++round) {
        const Values seen = Read({"@t"})[0];
        EXPECT_TRUE(std::ranges::all_of(ids, [&](int64_t id) { return seen[id] == seen[0]; }));
      }
      --reading;
    }
    for (int round = 1; reading > 0 && thread >= 2; ++round) {
      EXPECT_TRUE((round % 50 == 0 ? Run(create) : Add({"@t"}, ids)).ok());
    }
  });
}

TEST_F(StoreTest, CreatesAndDeletesLeaveNoFileBehind) {
  InThreads(4, [&](int thread) {
    for (int round = 0; round < 20; ++round) {
      const Name name = absl::StrCat("@", round % 2);
      const Dims shape = {thread % 2 == 0 ? 1000 : 400'000};
      const Request create{
          .program = {.steps = {{Copy{.operand = "x"}, {name}}}, .overwrite = true},
          .inputs = {{"x", TensorOf(Values(shape[0], 1))}}};
      EXPECT_TRUE(Run(create).ok());
      for (const absl::Status& status : {Add({name}, {5}).status(), store_->Delete(name)}) {
        EXPECT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
      }
    }
  });
  const auto is_tidy = [&] { return std::filesystem::is_empty(folder_.path() / "data"); };
  for (int i = 0; i < 6000 && !is_tidy(); ++i) absl::SleepFor(absl::Milliseconds(10));
  EXPECT_TRUE(is_tidy());
  Reopen();
  EXPECT_EQ(store_->store().GetUsage().stored_tensors, 0);
}

TEST_F(StoreTest, AWholeUpdateGivesWayToAShutdown) {
  ASSERT_TRUE(Run({.program = {{Zeros("@t", {1 << 20})}}}).ok());
  const Request update{.program = {{AddToAll("@t")}},
                       .stored = {.written = {"@t"}},
                       .inputs = {{"updates", TensorOf({1}, {})}}};
  const std::atomic<bool> stopping = true;
  const Failure failure =
      FailureOf(store_->store()
                    .Execute(update, {store_->pool().Reserve(0).value()}, {.stopping = &stopping})
                    .status());
  EXPECT_EQ(failure.cause, Cause::kStopping);
  EXPECT_EQ(failure.outcome, WriteOutcome::kNotApplied);
  EXPECT_EQ(Read({"@t"})[0].back(), 0);
}

// One write dirties every extent, and then the log grows through writes to another tensor.
TEST(CheckpointPlanTest, WritesAtAnEvenPaceAndWithinTheLimit) {
  constexpr int64_t kExtentBytes = 1000;
  for (const int64_t limit : {10'000, 50'000, 1'000'000}) {
    std::vector<Inventory::Candidate> dirty(100, {.bytes = kExtentBytes});
    CheckpointPlanner planner;
    for (int64_t volume = 10; !dirty.empty(); volume += 10) {
      ASSERT_LT(volume, limit);
      const auto is_due = [&] {
        return !dirty.empty() &&
               volume >= planner.Plan(dirty, volume, {1000, limit}, kExtentBytes).due_volume;
      };
      if (!is_due()) continue;
      dirty.pop_back();
      ASSERT_FALSE(is_due()) << "a burst at " << volume << " of " << limit;
    }
  }
}

TEST(ParallelScatterTest, GivesWhatALoopGives) {
  ThreadPool threads(8);
  const RunOptions options{
      .context = {.threads = &threads, .tuning = {.task_bytes = 64, .cache_bytes = 1024}},
      .keep_undo_log = true};
  std::mt19937_64 random(1);
  for (const Combiner combiner : {Combiner::kAdd, Combiner::kReplace, Combiner::kMax}) {
    for (const Dims& shape : {Dims{4, 1}, {5000, 1}, {3, 200}, {700, 17}}) {
      const int64_t width = shape[1];
      Values ids(2000);
      Values updates(ids.size() * width);
      std::ranges::generate(ids, [&] { return random() % shape[0]; });
      std::ranges::generate(updates, [&] { return random() % 1000; });
      Values expected(ElementCount(shape));
      const Tensor table = TensorOf(expected, shape);
      for (int64_t i = 0; i < std::ssize(updates); ++i) {
        int64_t& target = expected[ids[i / width] * width + i % width];
        target = combiner == Combiner::kAdd   ? target + updates[i]
                 : combiner == Combiner::kMax ? std::max(target, updates[i])
                                              : updates[i];
      }
      ASSERT_TRUE(RunProgram({{PutInto("@t", combiner)}},
                             {{"@t", table},
                              {"ids", TensorOf(ids, {std::ssize(ids)})},
                              {"updates", TensorOf(updates, {std::ssize(ids), width})}},
                             options)
                      .ok());
      EXPECT_TRUE(std::ranges::equal(table.span<int64_t>(), expected)) << ToString(shape);
    }
  }
}

}  // namespace
}  // namespace tensorops::server
