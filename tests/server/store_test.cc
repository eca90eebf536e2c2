// The store and the scatter engine under many threads. `./dev soak` runs this with ThreadSanitizer.
#include "server/store/store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"

namespace tensorops::server {
namespace {

using Values = std::vector<int64_t>;

Tensor TensorOf(const Values& values, const Dims& shape) {
  Tensor tensor = Tensor::Allocate({Dtype::kI64, shape}, DefaultPool()).value();
  std::ranges::copy(values, tensor.span<int64_t>().begin());
  return tensor;
}

Step Zeros(const Name& name, const Dims& shape) {
  return {Fill{.dtype = Dtype::kI64, .shape = shape}, {name}};
}

Step AddInto(const Name& name, Combiner combiner = Combiner::kAdd) {
  return {Put{.operand = name, .indices = "ids", .updates = "updates", .update_rule = {combiner}},
          {name}};
}

void InThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    std::string path = testing::TempDir() + "/tensorops-XXXXXX";
    folder_ = mkdtemp(path.data());
    Reopen();
  }

  ~StoreTest() override {
    store_ = nullptr;
    EXPECT_EQ(pool_.used(), 0);
    std::filesystem::remove_all(folder_);
  }

  void Reopen() {
    store_ = nullptr;
    store_ = Store::Open({.data_dir = folder_, .journal = {.checkpoint_bytes = 32 << 10}}, pool_,
                         threads_)
                 .value();
  }

  absl::StatusOr<Reply> Run(Request request) {
    request.stored = StoredNamesOf(request.program);
    Admission admission = store_->Admit(request, {}, 0, {}).value();
    return store_->Execute(std::move(request), std::move(admission), {});
  }

  // Adds 1 to the rows `ids` of each tensor.
  absl::StatusOr<Reply> Add(const Names& names, const Values& ids, RequestOptions options = {}) {
    Request request{
        .options = std::move(options),
        .inputs = {{"ids", TensorOf(ids, {std::ssize(ids)})}, {"updates", TensorOf({1}, {})}}};
    for (const Name& name : names) request.program.steps.push_back(AddInto(name));
    return Run(std::move(request));
  }

  std::vector<Values> Read(const Names& names) {
    const Reply reply = Run({.program = {.outputs = names}}).value();
    std::vector<Values> all(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      const Tensor& tensor = reply.outputs[i].tensor;
      while (std::ssize(all[i]) < tensor.element_count()) {
        const BufferPtr block = tensor ? tensor.buffer() : reply.sources[i]->Next().value();
        const auto* values = reinterpret_cast<const int64_t*>(block->data());
        all[i].insert(all[i].end(), values, values + block->size() / sizeof(int64_t));
      }
    }
    return all;
  }

  Path folder_;
  MemoryPool pool_{256 << 20};
  ThreadPool threads_{4};
  std::unique_ptr<Store> store_;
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
        EXPECT_EQ(store_->List("@", "", 9, {})->size(), 3);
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
    versions = {{"@n", store_->List("@n", "", 1, {})->front().version}};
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
      const Dims shape = {thread % 2 == 0 ? 1000 : 100'000};
      EXPECT_TRUE(Run({.program = {.steps = {Zeros(name, shape)}, .overwrite = true}}).ok());
      for (const absl::Status& status :
           {Add({name}, {5}).status(), store_->Delete(name, {}, 0, {}).status()}) {
        EXPECT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
      }
    }
  });
  Reopen();
  EXPECT_EQ(store_->GetUsage().stored_tensors, 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder_ / "tensors"));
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
      ASSERT_TRUE(RunProgram({{AddInto("@t", combiner)}},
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
