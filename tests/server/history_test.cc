// Many callers read and write several tensors at once. What they are told must fit one serial
// order, which also agrees with the clock: a call that ended before another began comes first.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <ranges>
#include <set>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "tests/server/simulated_disk.h"
#include "tests/server/test_store.h"

namespace tensorops::server {
namespace {

constexpr int64_t kElements = 2048;
const Names& DurableNames() {
  static const Names names = {"@a", "@b", "@c"};
  return names;
}

// What a call did to one tensor: it took the elements `ids`, and then may have added to them.
struct Access {
  Name name;
  Values ids;
  Values taken;
  int64_t added = 0;
  bool adds_to_all = false;  // Then it has no ids.
  Version version = kAbsent;
  // It then may have appended one element of this value at `first_row`, and set the length.
  int64_t appended = 0;
  int64_t first_row = 0;
  int64_t length = 0;

  bool writes() const { return added != 0; }
};

struct HistoryCall {
  std::vector<Access> accesses;
  int64_t began = 0;
  int64_t ended = 0;
};

using History = std::vector<HistoryCall>;

// For each call, those that must come after it.
std::vector<std::vector<size_t>> OrderOf(const History& history) {
  std::vector<std::vector<size_t>> later(history.size());
  // A version's writer sorts before its readers.
  std::map<Name, std::set<std::tuple<Version, bool, size_t>>> uses;
  for (const auto& [i, call] : std::views::enumerate(history)) {
    for (const Access& access : call.accesses)
      uses[access.name].emplace(access.version, !access.writes(), i);
    for (const auto& [j, other] : std::views::enumerate(history)) {
      if (call.ended < other.began) later[i].push_back(j);
    }
  }
  for (const auto& of_tensor : uses | std::views::values) {
    std::vector<size_t> since_write;  // That write, and then its readers.
    bool has_write = false;
    for (const auto& [version, only_reads, call] : of_tensor) {
      if (only_reads) {
        if (has_write) later[since_write.front()].push_back(call);
      } else {
        for (const size_t earlier : std::exchange(since_write, {})) later[earlier].push_back(call);
        has_write = true;
      }
      since_write.push_back(call);
    }
  }
  return later;
}

absl::Status ReplayCall(const HistoryCall& call, Contents& contents) {
  for (const Access& access : call.accesses) {
    auto& [values, version, attributes] = contents[access.name];
    if (access.writes() ? access.version <= version : access.version != version) {
      return absl::InternalError(absl::StrCat("a call has the wrong version of ", access.name));
    }
    for (const auto& [id, taken] : std::views::zip(access.ids, access.taken)) {
      if (values[id] != taken)
        return absl::InternalError(absl::StrCat("a call read a wrong value in ", access.name));
    }
    version = access.version;
    for (const int64_t id : access.ids) values[id] += access.added;
    for (size_t i = 0; access.adds_to_all && i < values.size(); ++i) values[i] += access.added;
    if (access.appended != 0) {
      if (access.first_row != std::ssize(values))
        return absl::InternalError("an append was told the wrong row");
      values.push_back(access.appended);
      attributes = {{"last", absl::StrCat(access.appended)}};
    }
    if (access.length != 0) values.resize(access.length);
  }
  return absl::OkStatus();
}

// Replays the calls in a serial order, and returns what the tensors end as.
absl::StatusOr<Contents> CheckHistory(const History& history, Contents contents) {
  const std::vector<std::vector<size_t>> later = OrderOf(history);
  std::vector<int> waiting(history.size());
  for (const size_t call : later | std::views::join) ++waiting[call];
  std::vector<size_t> ready;
  for (size_t call = 0; call < history.size(); ++call) {
    if (waiting[call] == 0) ready.push_back(call);
  }
  for (size_t done = 0; done < history.size(); ++done) {
    if (done == ready.size()) return absl::InternalError("no serial order fits the calls");
    RETURN_IF_ERROR(ReplayCall(history[ready[done]], contents));
    for (const size_t call : later[ready[done]]) {
      if (--waiting[call] == 0) ready.push_back(call);
    }
  }
  return contents;
}

// A request writes either durable tensors or "@ephemeral", and may read any.
HistoryCall DrawCall(bool may_write, std::mt19937_64& random) {
  const auto amount = static_cast<int64_t>(may_write ? 1 + random() % 1000 : 0);
  const bool writes_ephemeral = random() % 5 == 0;
  Names names = DurableNames();
  names.emplace_back("@ephemeral");
  std::ranges::shuffle(names, random);
  if (may_write && random() % 10 == 0)
    return {{{.name = names.front(), .added = amount, .adds_to_all = true}}};
  HistoryCall call;
  for (const Name& name : names | std::views::take(1 + random() % 3)) {
    Access& access = call.accesses.emplace_back(name);
    // A few hot elements make readers meet writes that are not durable yet.
    access.ids.resize(random() % 20 == 0 ? 700 : 4);
    for (int64_t& id : access.ids)
      id = static_cast<int64_t>(random() % 2 == 0 ? random() % 8 * 256 : random() % kElements);
    if ((name == "@ephemeral") == writes_ephemeral && random() % 4 != 0) access.added = amount;
    if (access.writes() && random() % 3 == 0) access.appended = amount;
    if (access.writes() && random() % 10 == 0)
      access.length = kElements + static_cast<int64_t>(random() % 2 * (random() % 20'000));
  }
  return call;
}

Request RequestOf(const HistoryCall& call) {
  Request request;
  Program& program = request.program;
  const int64_t amount = std::ranges::max(call.accesses, {}, &Access::added).added;
  request.inputs = {{"updates", TensorOf({amount}, {})}, {"row", TensorOf({amount})}};
  for (const Access& access : call.accesses) {
    if (access.adds_to_all) {
      program.steps.push_back(AddToAll(access.name));
      continue;
    }
    const Name ids = "ids" + access.name;
    request.inputs.push_back({ids, TensorOf(access.ids)});
    program.outputs.push_back("taken" + access.name);
    program.steps.push_back(
        {Take{.operand = access.name, .indices = ids}, {program.outputs.back()}});
    if (access.writes()) program.steps.push_back(PutInto(access.name, Combiner::kAdd, ids));
    if (access.appended != 0) {
      program.steps.push_back({Append{access.name, "row"}, {access.name}});
      program.attributes.push_back({.name = access.name, .set = {{"last", absl::StrCat(amount)}}});
    }
    if (access.length != 0)
      program.steps.push_back({Resize{access.name, access.length}, {access.name}});
  }
  return request;
}

class HistoryTest : public testing::Test {
 protected:
  HistoryTest() {
    // Slow syncs let commits overlap.
    disk_.SetHook([this](const SimulatedDisk::Call& call) {
      if (call.action != "sync") return 0;
      absl::SleepFor(absl::Microseconds(200));
      return call.path.extension() == ".log" && --syncs_left_ < 0 ? EIO : 0;
    });
    store_ = TestStore::Open(SmallOptions(disk_)).value();
    for (const Name& name : DurableNames())
      store_->Run({.program = {{Zeros(name, {kElements})}}}).value();
    store_->Run({.program = {{Zeros("@ephemeral", {kElements})}}, .options = {.ephemeral = true}})
        .value();
    start_ = store_->ReadAll();
  }

  // Returns the calls that succeeded.
  History RunCallers(int calls_each) {
    History history;
    std::mutex mutex;
    std::atomic<int64_t> clock = 0;
    InThreads(8, [&](int thread) {
      std::mt19937_64 random(thread);
      for (int i = 0; i < calls_each; ++i) {
        HistoryCall call = DrawCall(/*may_write=*/thread < 5, random);
        if (thread >= 5) absl::SleepFor(absl::Microseconds(500));
        call.began = ++clock;
        const absl::StatusOr<Reply> reply = store_->Run(RequestOf(call));
        call.ended = ++clock;
        if (!reply.ok()) {
          EXPECT_TRUE(thread < 5 && !store_->store().takes_writes()) << reply.status();
          continue;
        }
        const int64_t* first_row = reply->first_rows.data();
        for (auto&& [output, access] : std::views::enumerate(call.accesses)) {
          if (access.appended != 0) access.first_row = *first_row++;
          if (!access.adds_to_all) access.taken = ValuesOf(*reply, output);
          access.version =
              std::ranges::find(reply->versions, access.name, &Versions::value_type::first)->second;
        }
        const std::scoped_lock lock(mutex);
        history.push_back(std::move(call));
      }
    });
    return history;
  }

  SimulatedDisk disk_{SimulatedFolder()};
  std::atomic<int> syncs_left_ = 1'000'000;
  std::unique_ptr<TestStore> store_;
  Contents start_;
};

TEST_F(HistoryTest, ConcurrentCallsFitOneSerialOrderThatAPowerCutKeeps) {
  absl::StatusOr<Contents> expected = CheckHistory(RunCallers(200), start_);
  ASSERT_TRUE(expected.ok()) << expected.status();
  EXPECT_TRUE(store_->ReadAll() == *expected);
  std::mt19937_64 random(1);
  const auto cut = disk_.AfterPowerCut(0.5, random);
  expected->erase("@ephemeral");
  EXPECT_TRUE(TestStore::Open(SmallOptions(*cut)).value()->ReadAll() == *expected);
}

TEST_F(HistoryTest, NoCallSeesTheWritesThatAFailedSyncUndoes) {
  syncs_left_ = 40;
  const absl::StatusOr<Contents> expected = CheckHistory(RunCallers(100), start_);
  ASSERT_TRUE(expected.ok()) << expected.status();
  EXPECT_FALSE(store_->store().takes_writes());
  EXPECT_TRUE(store_->ReadAll() == *expected);
}

TEST(HistoryCheckerTest, RefusesAStaleReadAndAHalfSeenWrite) {
  const Contents start = {{"@a", {{0}, 1}}, {"@b", {{0}, 1}}};
  const HistoryCall write{{{"@a", {0}, {0}, 5, false, 2}, {"@b", {0}, {0}, 5, false, 2}}, 1, 4};
  const Access old_a{"@a", {0}, {0}, 0, false, 1};
  const Access new_b{"@b", {0}, {5}, 0, false, 2};
  EXPECT_TRUE(CheckHistory({write, {{old_a}, 2, 3}, {{new_b}, 5, 6}}, start).ok());
  EXPECT_FALSE(CheckHistory({write, {{old_a}, 5, 6}}, start).ok());
  EXPECT_FALSE(CheckHistory({write, {{old_a, new_b}, 2, 3}}, start).ok());
  EXPECT_FALSE(CheckHistory({write, {{{"@a", {0}, {5}, 0, false, 1}}, 2, 3}}, start).ok());
}

}  // namespace
}  // namespace tensorops::server
