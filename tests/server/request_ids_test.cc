// What the store remembers of request ids, across restarts and when it must forget.
#include <gtest/gtest.h>

#include "absl/time/clock.h"
#include "core/base/numbered_id.h"
#include "core/base/status.h"
#include "tests/server/simulated_disk.h"
#include "tests/server/test_store.h"

namespace tensorops::server {
namespace {

std::string Numbered(absl::string_view writer, absl::Time birth, uint64_t number,
                     uint64_t first_unanswered) {
  return NumberedId{writer, absl::ToUnixMicros(birth), number, first_unanswered}.ToString();
}

class RequestIdsTest : public testing::Test {
 protected:
  void Open(absl::Duration lifetime) {
    store_ = nullptr;
    StoreOptions options = SmallOptions(disk_);
    options.request_id_lifetime = lifetime;
    store_ = TestStore::Open(options).value();
    if (store_->ReadAll().empty()) store_->Run({.program = {{Zeros("@n", {1})}}}).value();
  }

  absl::StatusOr<Reply> Add(const std::string& id) {
    return store_->Run(AddOne({"@n"}, {0}, {.request_id = id}));
  }

  // Writes until the log no longer has the records that it has now.
  void PassCheckpoints() {
    for (int i = 0; i < 100; ++i) store_->Run({.program = {{Zeros("@other", {1})}}}).value();
  }

  int64_t count() { return store_->ReadAll()["@n"].values[0]; }

  SimulatedDisk disk_{SimulatedFolder()};
  std::unique_ptr<TestStore> store_;
};

TEST_F(RequestIdsTest, BothKindsOutliveTheLogThatRecordedThem) {
  Open(absl::Hours(1));
  const std::string numbered = Numbered("w", absl::Now(), 1, 1);
  const Versions versions = Add(numbered).value().versions;
  Add("chosen").value();
  PassCheckpoints();
  Open(absl::Hours(1));
  EXPECT_EQ(Add(numbered).value().versions, versions);
  EXPECT_TRUE(Add("chosen").value().replayed);
  EXPECT_EQ(count(), 2);
}

TEST_F(RequestIdsTest, AForgottenWritersIdIsUnknownEvenAfterARestart) {
  Open(absl::Milliseconds(1));
  const std::string id = Numbered("w", absl::Now(), 1, 1);
  Add(id).value();
  absl::SleepFor(absl::Milliseconds(5));
  Add(Numbered("other", absl::Now(), 1, 1)).value();
  PassCheckpoints();
  for (int start = 0; start < 2; ++start, Open(absl::Milliseconds(1))) {
    const Failure failure = FailureOf(Add(id).status());
    EXPECT_EQ(failure.cause, Cause::kRequestIdExpired);
    EXPECT_EQ(failure.outcome, WriteOutcome::kUnknown);
    EXPECT_EQ(count(), 2);
  }
}

TEST_F(RequestIdsTest, AWriterTakesTheSameMemoryHoweverMuchItWrites) {
  Open(absl::Hours(1));
  const absl::Time birth = absl::Now();
  Add(Numbered("w", birth, 1, 1)).value();
  const int64_t bytes = store_->store().GetUsage().request_id_bytes;
  for (uint64_t number = 2; number <= 200; ++number)
    Add(Numbered("w", birth, number, number)).value();
  EXPECT_EQ(store_->store().GetUsage().request_id_bytes, bytes);
  EXPECT_EQ(CauseOf(Add(Numbered("w", birth, 7, 7)).status()), Cause::kRequestIdExpired);
  EXPECT_EQ(count(), 200);
}

TEST_F(RequestIdsTest, AFullBudgetRefusesNewChosenIdsAndNothingElse) {
  Open(absl::Hours(1));
  store_->Run({.program = {{Zeros("@e", {1})}}, .options = {.ephemeral = true}}).value();
  const auto add = [&](const std::string& id) {
    return store_->Run(AddOne({"@e"}, {0}, {.request_id = id}));
  };
  absl::Status status;
  for (int id = 0; status.ok() && id < 1'000'000; ++id) status = add(absl::StrCat(id)).status();
  EXPECT_EQ(CauseOf(status), Cause::kRequestIdsFull);
  EXPECT_EQ(OutcomeOf(status), WriteOutcome::kNotApplied);
  EXPECT_TRUE(add("0").value().replayed);
  EXPECT_TRUE(Add(Numbered("w", absl::Now(), 1, 1)).ok());
  EXPECT_EQ(count(), 1);
}

}  // namespace
}  // namespace tensorops::server
