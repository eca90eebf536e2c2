#include "core/tensor/memory_pool.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "gtest/gtest.h"

namespace tensorops {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

TEST(MemoryPoolTest, BuffersAreAlignedAndWritable) {
  MemoryPool pool(64 * kMebibyte);
  for (const int64_t size : {0, 1, 63, 4097, 131071, 131072, 131073, 2097152, 5000001}) {
    const BufferPtr buffer = pool.Allocate(size).value();
    EXPECT_EQ(buffer->size(), size);
    EXPECT_EQ(std::bit_cast<uintptr_t>(buffer->data()) % Allocator::kAlignment, 0U);
    std::fill_n(buffer->data(), size, std::byte{1});
  }
}

TEST(MemoryPoolTest, CountsLiveBuffersAndTheirPeak) {
  MemoryPool pool(1000);
  const BufferPtr kept = pool.Allocate(300).value();
  pool.Allocate(700).value();
  EXPECT_EQ(pool.used(), 300);
  EXPECT_EQ(pool.peak(), 1000);
}

TEST(MemoryPoolTest, TellsRetryLaterFromNever) {
  MemoryPool pool(1000);
  const BufferPtr held = pool.Allocate(600).value();
  const absl::Status busy = pool.Allocate(401).status();
  const absl::Status too_large = pool.Allocate(1001).status();
  EXPECT_TRUE(absl::IsResourceExhausted(busy) && IsRetryLater(busy)) << busy;
  EXPECT_TRUE(absl::IsResourceExhausted(too_large) && !IsRetryLater(too_large)) << too_large;
  EXPECT_EQ(pool.used(), 600);
}

TEST(MemoryPoolTest, ASizeThatTheSystemLacksCostsNothing) {
  MemoryPool pool(INT64_MAX);
  for (const int64_t size : {int64_t{1} << 55, INT64_MAX}) {
    EXPECT_TRUE(absl::IsResourceExhausted(pool.Allocate(size).status()));
    EXPECT_EQ(pool.used(), 0);
  }
}

// Fresh pages are zero, so a mark that is still there shows that the block was kept.
TEST(MemoryPoolTest, KeepsLargeBlocksWarm) {
  MemoryPool pool(64 * kMebibyte);
  pool.Allocate(kMebibyte).value()->data()[0] = std::byte{7};
  EXPECT_EQ(pool.Allocate(kMebibyte).value()->data()[0], std::byte{7});
}

TEST(MemoryPoolTest, WarmBlocksMakeWayForLiveOnes) {
  MemoryPool pool(8 * kMebibyte);
  pool.Allocate(2 * kMebibyte).value()->data()[0] = std::byte{7};
  pool.Allocate(7 * kMebibyte).value();
  EXPECT_EQ(pool.Allocate(2 * kMebibyte).value()->data()[0], std::byte{0});
}

TEST(MemoryPoolTest, BuffersAndReservationsOutliveThePool) {
  std::optional<MemoryPool> pool(std::in_place, 4 * kMebibyte);
  const BufferPtr buffer = pool->Allocate(kMebibyte).value();
  Reservation reservation = pool->Reserve(100).value();
  pool.reset();
  buffer->data()[kMebibyte - 1] = std::byte{1};
  EXPECT_TRUE(reservation.Allocate(100).ok());
}

TEST(ReservationTest, DrawsOnItselfFirstAndThenOnThePool) {
  MemoryPool pool(1000);
  Reservation reservation = pool.Reserve(600).value();
  EXPECT_FALSE(pool.Allocate(401).ok());
  const BufferPtr first = reservation.Allocate(500).value();
  EXPECT_EQ(pool.used(), 600);
  const BufferPtr second = reservation.Allocate(300).value();
  EXPECT_EQ(pool.used(), 800);
  EXPECT_FALSE(reservation.Allocate(201).ok());
}

TEST(ReservationTest, KeepsFreedBytesUntilItEnds) {
  MemoryPool pool(1000);
  BufferPtr survivor;
  {
    Reservation reservation = pool.Reserve(600).value();
    reservation.Allocate(900).value();
    EXPECT_EQ(pool.used(), 600);
    survivor = reservation.Allocate(100).value();
  }
  EXPECT_EQ(pool.used(), 100);
  survivor.reset();
  EXPECT_EQ(pool.used(), 0);
}

TEST(ReservationTest, AssignmentEndsTheOldOne) {
  MemoryPool pool(1000);
  Reservation reservation = pool.Reserve(600).value();
  reservation = pool.Reserve(100).value();
  EXPECT_EQ(pool.used(), 100);
}

TEST(ReservationTest, GivesUpAtItsDeadline) {
  MemoryPool pool(1000);
  const BufferPtr held = pool.Allocate(1000).value();
  EXPECT_TRUE(IsRetryLater(pool.Reserve(1, absl::Now() + absl::Milliseconds(5)).status()));
}

TEST(ReservationTest, WaitingThreadsAllGetTheirTurnWithinTheLimit) {
  MemoryPool pool(1000);
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          EXPECT_TRUE(pool.Reserve(400, absl::InfiniteFuture()).value().Allocate(400).ok());
        }
      });
    }
  }
  EXPECT_LE(pool.peak(), 1000);
  EXPECT_EQ(pool.used(), 0);
}

}  // namespace
}  // namespace tensorops
