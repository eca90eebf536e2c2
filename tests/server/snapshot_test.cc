// Renames, snapshots, rollbacks and exports while other callers read and write.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <random>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/disk/manifest.h"
#include "tests/server/simulated_disk.h"
#include "tests/server/test_store.h"

namespace tensorops::server {
namespace {

class SnapshotTest : public testing::Test {
 protected:
  SnapshotTest() {
    disk_.SetHook([this](const SimulatedDisk::Call& call) {
      return failing_ && call.action != "remove" ? ENOSPC : 0;
    });
    Reopen();
  }

  void Reopen() {
    store_ = nullptr;
    store_ = TestStore::Open(SmallOptions(disk_)).value();
  }

  void Create(const Name& name, int64_t size) {
    store_
        ->Run({.program = {{Zeros(name, {size}), AddToAll(name)}},
               .inputs = {{"updates", TensorOf({1}, {})}}})
        .value();
  }

  int64_t DataBytes() const {
    size_t bytes = 0;
    for (const auto& [path, content] : disk_.Files())
      bytes += path.extension() == ".bin" ? content.size() : 0;
    return static_cast<int64_t>(bytes);
  }

  static bool Eventually(const std::function<bool()>& condition) {
    for (int i = 0; i < 6000 && !condition(); ++i) absl::SleepFor(absl::Milliseconds(10));
    return condition();
  }

  SimulatedDisk disk_{SimulatedFolder()};
  std::atomic<bool> failing_ = false;
  std::unique_ptr<TestStore> store_;
};

// Every write does the same to both tensors, so every instant has them equal, but for their marks.
TEST_F(SnapshotTest, NoCallerSeesAMixOfTwoInstants) {
  for (const Name name : {"@a", "@b"}) Create(name, 3000);
  store_->Run(AddOne({"@a"}, {0})).value();
  const auto expect_one_instant = [](Contents contents) {
    Values& a = contents["@a"].values;
    Values& b = contents["@b"].values;
    EXPECT_EQ(std::abs(a.at(0) - b.at(0)), 1);
    a[0] = b[0];
    EXPECT_TRUE(a == b);
  };
  std::atomic<int> busy = 3;
  InThreads(7, [&](int thread) {
    std::mt19937_64 random(thread);
    for (int round = 0; thread < 3 ? round < 30 : busy > 0; ++round) {
      if (thread == 0) {
        EXPECT_EQ(store_->Change(Rename{{{"@a", "@b"}, {"@b", "@a"}}}), absl::OkStatus());
      } else if (thread == 1) {
        for (const CatalogChange& change : std::initializer_list<CatalogChange>{
                 CreateSnapshot{"s", "@"}, Rollback{"s"}, DeleteSnapshot{"s"}}) {
          EXPECT_EQ(store_->Change(change), absl::OkStatus());
        }
      } else if (thread == 2) {
        expect_one_instant(store_->Export());
      } else if (thread == 3) {
        expect_one_instant(store_->Read({"@a", "@b"}).value());
      } else {
        Request request = AddOne({"@a", "@b"}, {static_cast<int64_t>(1 + random() % 2999)});
        const auto size = static_cast<int64_t>(3000 + random() % 2000);
        for (const Name name : {"@a", "@b"}) {
          if (round % 8 == 0) request.program.steps.push_back({Resize{name, size}, {name}});
          if (round % 8 == 4) request.program.steps.push_back({Append{name, "ids"}, {name}});
        }
        EXPECT_EQ(store_->Run(request).status(), absl::OkStatus());
      }
    }
    if (thread < 3) --busy;
  });
  const Contents last = store_->ReadAll();
  expect_one_instant(last);
  Reopen();
  EXPECT_TRUE(store_->ReadAll() == last);
}

TEST_F(SnapshotTest, ItHoldsAtMostItsSizeAndADeleteGivesThatBack) {
  constexpr int64_t kSize = 20'000;
  constexpr int64_t kBytes = kSize * 8;
  Create("@t", kSize);
  for (int64_t id = 0; id < kSize; id += 500) store_->Run(AddOne({"@t"}, {id})).value();
  ASSERT_TRUE(store_->Change(CreateSnapshot{"s", "@"}).ok());
  ASSERT_TRUE(store_->Delete("@t").ok());
  const auto is_folded = [&] {
    return store_->store().GetUsage().disk_bytes < 2 * kBytes + (96 << 10) &&
           store_->store().ListSnapshots({})->front().held_bytes > kBytes;
  };
  EXPECT_TRUE(Eventually(is_folded));
  ASSERT_TRUE(store_->Change(DeleteSnapshot{"s"}).ok());
  EXPECT_TRUE(Eventually([&] { return DataBytes() == 0; }));
}

TEST_F(SnapshotTest, ARollbackNeedsNoSecondCopyAndOneThatCannotFitChangesNothing) {
  constexpr int64_t kSize = 100'000;
  Create("@t", kSize);
  const Values before = store_->ReadAll()["@t"].values;
  ASSERT_TRUE(store_->Change(CreateSnapshot{"s", "@"}).ok());
  store_->Run(AddOne({"@t"}, {7})).value();
  MemoryPool& pool = store_->pool();
  const auto leave_little = [&] {
    return pool.Reserve(pool.limit() - pool.used() - 10'000, absl::InfiniteFuture());
  };
  {
    const auto taken = leave_little();
    EXPECT_EQ(store_->Change(Rollback{"s"}), absl::OkStatus());
  }
  EXPECT_TRUE(store_->ReadAll()["@t"].values == before);
  store_->Run({.program = {{{Resize{"@t", 5}, {"@t"}}}}}).value();
  const Contents cut = store_->ReadAll();
  {
    const auto taken = leave_little();
    EXPECT_EQ(CauseOf(store_->Change(Rollback{"s"})), Cause::kMemory);
  }
  EXPECT_TRUE(store_->ReadAll() == cut);
}

TEST_F(SnapshotTest, ARollbackAfterASwapNeedsNoMoreMemory) {
  Create("@large", 100'000);
  Create("@small", 10);
  ASSERT_TRUE(store_->Change(CreateSnapshot{"s", "@"}).ok());
  ASSERT_TRUE(store_->Change(Rename{{{"@large", "@small"}, {"@small", "@large"}}}).ok());
  MemoryPool& pool = store_->pool();
  const auto taken = pool.Reserve(pool.limit() - pool.used() - 10'000);
  EXPECT_EQ(store_->Change(Rollback{"s"}), absl::OkStatus());
  EXPECT_EQ(store_->Read({"@small"})->at("@small").values, Values(10, 1));
}

TEST_F(SnapshotTest, SnapshotsOfTheSameBytesShareThem) {
  Create("@t", 20'000);
  Values ids;
  for (int64_t id = 0; id < 20'000; id += 500) ids.push_back(id);
  store_->Run(AddOne({"@t"}, ids)).value();
  for (const char* name : {"1", "2", "3", "4"})
    ASSERT_TRUE(store_->Change(CreateSnapshot{name, "@"}).ok());
  for (const char* name : {"1", "2", "3", "4"}) ASSERT_TRUE(store_->Change(Rollback{name}).ok());
  EXPECT_TRUE(Eventually([&] { return DataBytes() < 2 * 20'000 * 8; }));
  EXPECT_EQ(store_->ReadAll()["@t"].values[19'500], 2);
}

TEST_F(SnapshotTest, ARenameIsChargedAsTheNextStartWillChargeIt) {
  Create("@t", 1);
  ASSERT_TRUE(store_->Change(Rename{{{"@t", "@" + std::string(900, 'x')}}}).ok());
  const int64_t used = store_->pool().used();
  Reopen();
  EXPECT_EQ(store_->pool().used(), used);
}

TEST_F(SnapshotTest, AnImportRefusesABoolThatIsNeitherTrueNorFalse) {
  const Caller caller;
  const auto importer = store_->store().Import(/*overwrite=*/false, caller).value();
  ASSERT_TRUE(importer->Announce({"@mask", {Dtype::kBool, {2}}}).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(importer->Append({std::byte{1}, std::byte{2}})));
}

TEST_F(SnapshotTest, AnExportWorksOnAFullDiskAndAfterTheLogHasFailed) {
  Create("@t", 5000);
  store_->Run(AddOne({"@t"}, {1, 4000})).value();
  failing_ = true;
  EXPECT_TRUE(store_->Export() == store_->ReadAll());
  EXPECT_FALSE(store_->Run(AddOne({"@t"}, {2})).ok());
  EXPECT_TRUE(store_->Export() == store_->ReadAll());
}

TEST_F(SnapshotTest, AfterTheLogHasFailedThatIsWhyNoneCanBeTaken) {
  Create("@t", 5);
  failing_ = true;
  ASSERT_EQ(OutcomeOf(store_->Change(Rename{{{"@t", "@u"}}})), WriteOutcome::kUnknown);
  EXPECT_EQ(CauseOf(store_->Change(CreateSnapshot{"s", "@t"})), Cause::kStorageFailure);
}

TEST_F(SnapshotTest, OneThatNeedsRecordsPastTheLogsEndIsDamage) {
  store_ = nullptr;
  const ManifestEntry first = FirstManifestEntry(SmallOptions(disk_).disk.tuning);
  const SnapshotEntry snapshot{"s", "@", 0, first.position + 8, first.position};
  WriteManifest(*Folder::Open(SimulatedFolder(), disk_).value(), first, [&](EntryVisitor visit) {
    return visit(snapshot);
  }).value();
  const absl::Status status = TestStore::Open(SmallOptions(disk_)).status();
  EXPECT_TRUE(status.ToString().contains("a snapshot in it is newer")) << status;
}

TEST_F(SnapshotTest, TheirNumberIsLimited) {
  for (int i = 0; i < kMaxSnapshots; ++i)
    ASSERT_TRUE(store_->Change(CreateSnapshot{absl::StrCat(i), "@"}).ok());
  Reopen();
  EXPECT_EQ(CauseOf(store_->Change(CreateSnapshot{"one more", "@"})), Cause::kLimit);
  EXPECT_EQ(CauseOf(store_->Change(CreateSnapshot{"0", "@"})), Cause::kNameTaken);
  EXPECT_EQ(CauseOf(store_->Change(Rollback{"one more"})), Cause::kNoSuchSnapshot);
}

}  // namespace
}  // namespace tensorops::server
