// Cuts the power, or fails the call, at every change that a seeded workload makes to the disk.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <ranges>
#include <regex>
#include <thread>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "tests/server/random_writes.h"
#include "tests/server/simulated_disk.h"

namespace tensorops::server {
namespace {

// `./dev soak` runs more workloads.
int WorkloadCount() { return std::getenv("TENSOROPS_SOAK") != nullptr ? 40 : 1; }

// The chances that a cut keeps each unsynced change.
constexpr double kKeptChances[] = {0, 0.5, 0.9};

absl::Status Violation(const auto&... pieces) {
  return absl::InternalError(absl::StrCat(pieces...));
}

bool HaveSameSnapshots(TestStore& store, const StoreState& state) {
  auto names = std::ranges::to<std::vector>(store.store().ListSnapshots({}).value() |
                                            std::views::transform(&SnapshotListing::name));
  std::ranges::sort(names);
  return std::ranges::equal(names, state.snapshots | std::views::keys);
}

// An export reads the tensors from the disk, and a clone does the same for a snapshot.
absl::Status CheckCopies(TestStore& store, const StoreState& state) {
  if (!HaveSameValuesAndAttributes(store.Export(), state.tensors))
    return Violation("an export differs from the tensors");
  for (const auto& [name, kept] : state.snapshots) {
    const Name prefix = "@of " + name;
    RETURN_IF_ERROR(store.Change(CloneSnapshot{name, prefix}));
    Contents cloned;
    for (const auto& [clone, stored] : store.ReadAll()) {
      if (clone.starts_with(prefix)) cloned["@" + clone.substr(prefix.size())] = stored;
    }
    if (!HaveSameValuesAndAttributes(cloned, kept)) return Violation(name, " has changed");
  }
  return absl::OkStatus();
}

// One caller's writes, and the store as it should be after each.
class Workload {
 public:
  Workload(uint64_t seed, Contents start) : random_(seed), states_{{std::move(start)}} {}

  // Returns the write's failure, which must have changed nothing that a reader sees.
  absl::Status WriteNext(TestStore& store) {
    RandomWrite write = DrawWrite(states_.back(), /*any_kind=*/true, random_);
    write.request.options.request_id = absl::StrCat("write ", ++tries_);
    const absl::StatusOr<Reply> reply = write.Run(store);
    if (!reply.ok()) {
      if (OutcomeOf(reply.status()) == WriteOutcome::kUnknown) in_doubt_ = write;
      return reply.status();
    }
    const Contents found = store.ReadAll();
    if (!HaveSameValuesAndAttributes(found, write.after.tensors) ||
        reply->first_rows != write.first_rows) {
      return Violation(write.request.options.request_id, " has the wrong effect");
    }
    states_.push_back({found, write.after.snapshots});
    writes_.push_back(std::move(write));
    ++acknowledged_;
    return absl::OkStatus();
  }

  size_t acknowledged() const { return acknowledged_; }  // Thread-safe.
  const Contents& latest() const { return states_.back().tensors; }

  // Checks a store that was opened after a crash, by when `acknowledged` writes had been answered
  // and a reader had seen `seen`. It holds those, perhaps the next one whole, and the ids of just
  // those.
  absl::Status Check(TestStore& store, size_t acknowledged,
                     const std::optional<Contents>& seen) const {
    const Contents found = store.ReadAll();
    const auto is_as_of = [&](size_t count) {
      return count < states_.size() && found == states_[count].tensors &&
             HaveSameSnapshots(store, states_[count]);
    };
    if (in_doubt_ && !is_as_of(acknowledged) &&
        HaveSameValuesAndAttributes(found, in_doubt_->after.tensors) &&
        HaveSameSnapshots(store, in_doubt_->after)) {
      RETURN_IF_ERROR(CheckCopies(store, in_doubt_->after));
      return CheckId(store, *in_doubt_, /*applied=*/true);
    }
    const size_t count = acknowledged + (is_as_of(acknowledged + 1) ? 1 : 0);
    if (!is_as_of(count))
      return Violation("the store is not as of write ", acknowledged, " or the next");
    if (seen && *seen != states_[acknowledged].tensors && *seen != found)
      return Violation("a reader saw a write that is lost");
    RETURN_IF_ERROR(CheckCopies(store, states_[count]));
    for (size_t i = count - std::min<size_t>(count, 3); i <= count && i < writes_.size(); ++i) {
      RETURN_IF_ERROR(CheckId(store, writes_[i], /*applied=*/i < count));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckId(TestStore& store, const RandomWrite& write, bool applied) {
    if (!write.imported.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Reply reply, write.Run(store));
    if (reply.replayed == applied && reply.first_rows == write.first_rows) return absl::OkStatus();
    return Violation(write.request.options.request_id,
                     applied ? " is not replayed" : " is never applied");
  }

  std::mt19937_64 random_;
  std::vector<StoreState> states_;
  std::vector<RandomWrite> writes_;
  std::optional<RandomWrite> in_doubt_;
  int tries_ = 0;
  std::atomic<size_t> acknowledged_ = 0;
};

// The disk just before one of its calls.
struct CrashPoint {
  std::string call;
  std::unique_ptr<SimulatedDisk> disk;
  size_t acknowledged = 0;
  std::optional<Contents> seen;
};

// What a workload starts from: no folder, or a copy of a real one.
struct Start {
  std::unique_ptr<SimulatedDisk> NewDisk() const {
    auto disk = std::make_unique<SimulatedDisk>(folder);
    if (is_real) disk->Import(folder);
    return disk;
  }

  absl::StatusOr<std::unique_ptr<TestStore>> Open(SimulatedDisk& disk) const {
    return TestStore::Open(SmallOptions(disk, folder));
  }

  Contents contents() const { return Open(*NewDisk()).value()->ReadAll(); }

  Path folder = SimulatedFolder();
  bool is_real = false;
};

class PowerCuts {
 public:
  // The syncs of paths that match `unsynced` do nothing.
  PowerCuts(uint64_t seed, Start start, const std::string& unsynced = "")
      : start_(std::move(start)),
        unsynced_(unsynced),
        random_(seed),
        workload_(seed, start_.contents()) {}

  absl::Status Run(int writes) {
    const std::unique_ptr<SimulatedDisk> disk = start_.NewDisk();
    ASSIGN_OR_RETURN(const std::vector<CrashPoint> points, Record(*disk, writes));
    for (const CrashPoint& point : points) {
      RETURN_IF_ERROR(WithContext(point.call, CheckPoint(point)));
    }
    return absl::OkStatus();
  }

  int cuts() const { return cuts_; }

 private:
  // Opens the store and writes, and returns every point at which that changed the disk.
  absl::StatusOr<std::vector<CrashPoint>> Record(SimulatedDisk& disk, int writes) {
    std::vector<CrashPoint> points;
    std::mutex mutex;
    std::atomic<TestStore*> reader = nullptr;
    const std::thread::id writer = std::this_thread::get_id();
    const auto hook = [&](const SimulatedDisk::Call& call) {
      // Other threads' calls let the writer go on, so the count must be of the disk's own moment.
      const std::scoped_lock lock(mutex);
      CrashPoint point{absl::StrCat("before the ", call.action, " of ", call.path.string())};
      // A large read waits for the write that this thread is making, and so sees nothing.
      if (reader != nullptr && std::this_thread::get_id() == writer)
        point.seen = reader.load()->ReadAllWithin(absl::Milliseconds(100));
      do {
        point.acknowledged = workload_.acknowledged();
        point.disk = disk.AfterKill();
      } while (point.acknowledged != workload_.acknowledged());
      points.push_back(std::move(point));
      return call.action == "sync" && std::regex_match(call.path.string(), unsynced_)
                 ? SimulatedDisk::kIgnored
                 : 0;
    };
    disk.SetHook(hook);
    ASSIGN_OR_RETURN(std::unique_ptr<TestStore> store, start_.Open(disk));
    reader = store.get();
    for (int i = 0; i < writes; ++i) {
      RETURN_IF_ERROR(workload_.WriteNext(*store));
      // A pause lets the checkpoints catch up, and give space back.
      if (i % 10 == 9) absl::SleepFor(absl::Milliseconds(50));
    }
    hook({"end"});
    reader = nullptr;
    store = nullptr;
    return points;
  }

  absl::Status CheckPoint(const CrashPoint& point) {
    for (const double kept : kKeptChances)
      RETURN_IF_ERROR(CutAndCheck(point, *point.disk, kept, point.seen));
    // A kill loses nothing that is unsynced. The power may then fail during the restart, or after
    // that has shown a reader what it found.
    std::vector<std::unique_ptr<SimulatedDisk>> restarting;
    std::mutex mutex;
    const std::unique_ptr<SimulatedDisk> disk = point.disk->AfterKill();
    disk->SetHook([&](const SimulatedDisk::Call& /*call*/) {
      const std::scoped_lock lock(mutex);
      restarting.push_back(disk->AfterKill());
      return 0;
    });
    ASSIGN_OR_RETURN(std::unique_ptr<TestStore> store, start_.Open(*disk));
    const Contents seen = store->ReadAll();
    const std::unique_ptr<SimulatedDisk> restarted = disk->AfterKill();
    store = nullptr;
    RETURN_IF_ERROR(WithContext("after a restart", CutAndCheck(point, *restarted, 0, seen)));
    if (WorkloadCount() == 1) {
      std::ranges::shuffle(restarting, random_);
      restarting.resize(1);
    }
    for (const auto& during : restarting) {
      RETURN_IF_ERROR(
          WithContext("during a restart", CutAndCheck(point, *during, 0.5, point.seen)));
    }
    return absl::OkStatus();
  }

  absl::Status CutAndCheck(const CrashPoint& point, const SimulatedDisk& disk, double kept,
                           const std::optional<Contents>& seen) {
    ++cuts_;
    const std::unique_ptr<SimulatedDisk> cut = disk.AfterPowerCut(kept, random_);
    ASSIGN_OR_RETURN(const std::unique_ptr<TestStore> store, start_.Open(*cut));
    return workload_.Check(*store, point.acknowledged, seen);
  }

  const Start start_;
  const std::regex unsynced_;
  std::mt19937_64 random_;
  Workload workload_;
  int cuts_ = 0;
};

// Fails the disk's call number `first`, and with `lasting` all those after it. False if the
// workload ends before that call.
absl::StatusOr<bool> FailCall(uint64_t seed, const Start& start, const Contents& contents,
                              int writes, int first, int error, bool lasting) {
  const std::unique_ptr<SimulatedDisk> disk = start.NewDisk();
  std::atomic<int> calls = 0;
  disk->SetHook([&](const SimulatedDisk::Call& /*call*/) {
    const int call = calls++;
    return call == first || (lasting && call > first) ? error : 0;
  });
  Workload workload(seed, contents);
  if (const auto store = start.Open(*disk); store.ok()) {
    for (int i = 0; i < writes; ++i) {
      const bool took_writes = (*store)->store().takes_writes();
      const absl::Status status = workload.WriteNext(**store);
      if (status.ok()) continue;
      const Failure failure = FailureOf(status);
      const bool is_typed =
          failure.cause == Cause::kDiskFull || failure.cause == Cause::kStorageFailure;
      const bool stops_writes = took_writes && !(*store)->store().takes_writes();
      if (!is_typed || (failure.outcome != WriteOutcome::kNotApplied &&
                        !(failure.outcome == WriteOutcome::kUnknown && stops_writes))) {
        return Violation("the wrong cause or outcome: ", status.ToString());
      }
      if ((*store)->ReadAll() != workload.latest())
        return Violation("a failed write shows: ", status.ToString());
    }
  }
  if (calls <= first) return false;
  disk->SetHook(nullptr);
  std::optional<Contents> seen;
  if (first % 2 == 0) {
    ASSIGN_OR_RETURN(const std::unique_ptr<TestStore> restarted, start.Open(*disk));
    seen = restarted->ReadAll();
  }
  std::mt19937_64 random(first);
  const std::unique_ptr<SimulatedDisk> cut = disk->AfterPowerCut(0.5, random);
  ASSIGN_OR_RETURN(const std::unique_ptr<TestStore> store, start.Open(*cut));
  if (seen && *seen != store->ReadAll()) return Violation("a restart showed a write that is lost");
  RETURN_IF_ERROR(workload.Check(*store, workload.acknowledged(), std::nullopt));
  return true;
}

// Returns how many runs had a failure.
int FailEachCall(uint64_t seed, const Start& start, int writes) {
  const Contents contents = start.contents();
  int runs = 0;
  for (const int error : {EIO, ENOSPC}) {
    for (int call = 0;; ++call, ++runs) {
      const bool lasting = (call + error + seed) % 3 == 0;
      const absl::StatusOr<bool> failed =
          FailCall(seed, start, contents, writes, call, error, lasting);
      EXPECT_TRUE(failed.ok()) << "seed " << seed << ", errno " << error << ", call " << call
                               << ": " << failed.status();
      if (!failed.value_or(false)) break;
    }
  }
  return runs;
}

void PrintFigure(absl::string_view what, int count) {
  if (WorkloadCount() > 1) std::cout << "figure: " << count << " " << what << '\n';
}

TEST(PowerCutTest, KeepsEveryAcknowledgedWriteOnceAndWhole) {
  int cuts = 0;
  for (int seed = 0; seed < WorkloadCount(); ++seed) {
    PowerCuts test(seed, {});
    ASSERT_EQ(test.Run(/*writes=*/WorkloadCount() > 1 ? 50 : 25), absl::OkStatus())
        << "seed " << seed;
    cuts += test.cuts();
  }
  PrintFigure("power cuts", cuts);
}

// Too long to cut at every call, so that snapshots, cuts and checkpoints can pile up on each other.
TEST(PowerCutTest, KeepsALongWorkloadThroughManyRestarts) {
  for (int seed = 0; seed < 3 * WorkloadCount(); ++seed) {
    std::mt19937_64 random(seed);
    auto disk = std::make_unique<SimulatedDisk>(SimulatedFolder());
    Workload workload(seed, {});
    for (int restart = 0; restart < 25; ++restart) {
      auto store = TestStore::Open(SmallOptions(*disk)).value();
      for (uint64_t i = random() % 25; i > 0; --i)
        ASSERT_EQ(workload.WriteNext(*store), absl::OkStatus()) << "seed " << seed;
      if (restart % 5 == 0) absl::SleepFor(absl::Milliseconds(30));
      std::unique_ptr<SimulatedDisk> cut = disk->AfterPowerCut(0.5, random);
      store = nullptr;
      disk = std::move(cut);
      const std::unique_ptr<SimulatedDisk> copy = disk->AfterKill();
      ASSERT_EQ(Verify(*Folder::Open(SimulatedFolder(), *copy).value()).status(), absl::OkStatus());
      ASSERT_EQ(workload.Check(*TestStore::Open(SmallOptions(*copy)).value(),
                               workload.acknowledged(), std::nullopt),
                absl::OkStatus())
          << "seed " << seed << ", restart " << restart;
    }
  }
}

TEST(PowerCutTest, CatchesEachKindOfMissingSync) {
  for (const char* unsynced : {".*/log/.*", ".*/data/data/.*", ".*/manifest.new", ".*/head.new",
                               ".*/log", ".*/data/data", "/simulated/data", ".*\\.\\."}) {
    EXPECT_FALSE(PowerCuts(0, {}, unsynced).Run(/*writes=*/20).ok()) << unsynced;
  }
}

TEST(DiskFailureTest, TellsTheCallerTheTruthAndLosesNothing) {
  int runs = 0;
  for (int seed = 0; seed < WorkloadCount(); ++seed) runs += FailEachCall(seed, {}, /*writes=*/20);
  EXPECT_GT(runs, 200);
  PrintFigure("failed disk calls", runs);
}

// SQLite reads the real copy, and everything else the simulated one.
class MigrationTest : public testing::Test {
 protected:
  MigrationTest() {
    std::filesystem::copy(TENSOROPS_FORMAT1_FOLDER, start_.folder,
                          std::filesystem::copy_options::recursive);
  }

  const TemporaryFolder parent_;
  const Start start_{parent_.path() / "data", /*is_real=*/true};
};

TEST_F(MigrationTest, SurvivesAPowerCutAtAnyPoint) {
  ASSERT_EQ(start_.contents().size(), 3);
  EXPECT_EQ(PowerCuts(0, start_).Run(/*writes=*/0), absl::OkStatus());
}

TEST_F(MigrationTest, SurvivesAFailureOfAnyCall) {
  EXPECT_GT(FailEachCall(0, start_, /*writes=*/0), 20);
}

}  // namespace
}  // namespace tensorops::server
