// Buffers that change their size, and stored tensors that change their length in them.
#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "core/tensor/memory_pool.h"
#include "gtest/gtest.h"
#include "tests/core/support/run.h"

namespace tensorops::testing {
namespace {

// Near a size at which the pool changes its method: malloc, mapped pages and huge pages.
int64_t SizeNearABoundary(Draw& draw) {
  const auto boundary = draw.Among<int64_t>({0, 4096, 128 << 10, 192 << 10, 1 << 20, 2 << 20});
  return std::max<int64_t>(boundary + draw.Among<int64_t>({-1, 0, 1, draw.Int(-70000, 70000)}), 0);
}

TEST(BufferResizeTest, KeepsItsBytesAddsZerosAndChargesOnlyItsSize) {
  MemoryPool pool(64 << 20);
  Draw draw(1);
  // From the second round on, the pool has warm blocks that are full of old bytes.
  for (int round = 0; round < 40; ++round) {
    const BufferPtr buffer = pool.Allocate(SizeNearABoundary(draw)).value();
    for (int change = 1; change <= 12; ++change) {
      const std::vector<char> old(buffer->size(), static_cast<char>(change));
      std::memset(buffer->data(), change, buffer->size());
      const int64_t size =
          draw.OneIn(3) ? buffer->size() + draw.Int(0, 5000) : SizeNearABoundary(draw);
      ASSERT_TRUE(buffer->Resize(size).ok());
      const int64_t kept = std::min(size, std::ssize(old));
      SCOPED_TRACE(absl::StrCat(old.size(), " to ", size));
      ASSERT_EQ(buffer->size(), size);
      ASSERT_EQ(pool.used(), size);
      ASSERT_EQ(std::bit_cast<uintptr_t>(buffer->data()) % Allocator::kAlignment, 0U);
      ASSERT_TRUE(kept == 0 || std::memcmp(buffer->data(), old.data(), kept) == 0);
      ASSERT_TRUE(IsAllZero({buffer->data() + kept, static_cast<size_t>(size - kept)}));
    }
  }
  EXPECT_EQ(pool.used(), 0);
}

TEST(BufferResizeTest, GrowsToTheLimitWithNoRoomForACopyAndNoFurther) {
  constexpr int64_t kLimit = 8 << 20;
  MemoryPool pool(kLimit);
  const BufferPtr buffer = pool.Allocate(kLimit - 100).value();
  buffer->data()[kLimit - 101] = std::byte{7};
  EXPECT_TRUE(absl::IsResourceExhausted(buffer->Resize(kLimit + 1)));
  EXPECT_TRUE(absl::IsResourceExhausted(buffer->Resize(INT64_MAX)));
  EXPECT_EQ(buffer->size(), kLimit - 100);
  EXPECT_EQ(pool.used(), kLimit - 100);
  EXPECT_TRUE(buffer->Resize(kLimit).ok());
  EXPECT_EQ(buffer->data()[kLimit - 101], std::byte{7});
}

TEST(BufferResizeTest, ABufferFromAReservationGivesAllItsMemoryBack) {
  MemoryPool pool(1 << 20);
  for (const int64_t size : {100, 300000}) {
    for (const bool outlives_reservation : {false, true}) {
      BufferPtr buffer;
      {
        Reservation reservation = pool.Reserve(5000, absl::InfinitePast()).value();
        buffer = reservation.Allocate(4000).value();
        ASSERT_TRUE(buffer->Resize(size).ok());
        if (!outlives_reservation) buffer.reset();
      }
      EXPECT_EQ(pool.used(), outlives_reservation ? size : 0);
    }
  }
  EXPECT_EQ(pool.used(), 0);
}

TEST(BufferResizeTest, BorrowedMemoryIsRefused) {
  char bytes[4] = {};
  EXPECT_FALSE(BorrowBuffer(bytes, sizeof(bytes))->Resize(8).ok());
}

RunOptions GrowingOptions(MemoryPool& pool) {
  return {.context = {.allocator = &pool},
          .keep_undo_log = true,
          .grow = [](Buffer& buffer, int64_t size) { return buffer.Resize(size); }};
}

TEST(GrowthTest, AnAppendInPlaceNeedsMemoryAndLogForItsRowsOnly) {
  constexpr int64_t kRows = 1 << 20;
  MemoryPool pool(kRows * 8 + 4096);
  const Tensor table = Tensor::Allocate({Dtype::kI32, {kRows, 2}}, pool).value();
  const Step append{Append{"@t", "row"}, {"@t"}};
  const Outcome outcome =
      RunProgram({.steps = {append, append}},
                 {{"@t", table}, {"row", MakeTensor(Dtype::kI32, {1, 2}, {3, 4})}},
                 GrowingOptions(pool))
          .value();
  EXPECT_TRUE(outcome.writes[0].in_place);
  EXPECT_TRUE(std::ranges::equal(outcome.first_rows, Dims{kRows, kRows + 1}));
  EXPECT_TRUE(
      std::ranges::equal(outcome.writes[0].tensor.span<int32_t>().last(4), Dims{3, 4, 3, 4}));
  for (const UndoRecord& record : outcome.undo_log) {
    EXPECT_EQ(record.footprint.run_bytes * std::ssize(record.footprint.offsets()), 8);
  }
}

TEST(GrowthTest, RowsThatWereCutComeBackAsZerosUntilARollBack) {
  MemoryPool pool(1 << 20);
  const Tensor table = MakeTensor(Dtype::kI32, {3}, {1, 2, 3});
  const Outcome outcome =
      RunProgram({.steps = {{Resize{"@t", 1}, {"@t"}}, {Resize{"@t", 5}, {"@t"}}}}, {{"@t", table}},
                 GrowingOptions(pool))
          .value();
  EXPECT_EQ(Text(outcome.writes[0].tensor), "i32[5] {1, 0, 0, 0, 0}");
  RollBack(outcome.undo_log);
  EXPECT_EQ(Text(table), "i32[3] {1, 2, 3}");
}

}  // namespace
}  // namespace tensorops::testing
