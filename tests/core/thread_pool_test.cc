#include "core/parallel/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"

namespace tensorops {
namespace {

TEST(ThreadPoolTest, RunsEachTaskOnceAndEachWorkerAloneForCallersAtOnce) {
  constexpr int kThreads = 5;
  ThreadPool pool(kThreads);
  const auto call = [&] {
    for (int job = 0; job < 2000; ++job) {
      std::vector<int> runs(job % 13);
      std::vector<std::atomic<int>> inside(std::min<size_t>(runs.size(), kThreads));
      const auto task = [&](int64_t i, int worker) {
        EXPECT_EQ(inside.at(worker)++, 0);
        ++runs.at(i);
        if (job % 50 == 0) std::this_thread::yield();
        --inside[worker];
      };
      pool.Run(std::ssize(runs), task, /*wakes=*/job % 2 == 0);
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  };
  const std::jthread others[] = {std::jthread(call), std::jthread(call)};
  call();
}

TEST(ThreadPoolTest, EveryThreadJoinsAJobWhoseTasksWaitForEachOther) {
  constexpr int kThreads = 6;
  ThreadPool pool(kThreads);
  std::atomic<int> arrived = 0;
  absl::Notification all_here;
  const auto task = [&](int64_t, int) {
    if (++arrived == kThreads) all_here.Notify();
    EXPECT_TRUE(all_here.WaitForNotificationWithTimeout(absl::Seconds(60)));
  };
  pool.Run(kThreads, task, /*wakes=*/true);
}

TEST(ThreadPoolTest, AnExceptionInAnyThreadReachesTheCallerAfterTheTasksHaveEnded) {
  ThreadPool pool(4);
  for (int64_t thrower = 0; thrower < 64; ++thrower) {
    std::atomic<int> inside = 0;
    const auto task = [&](int64_t i, int) {
      if (i == thrower) throw std::bad_alloc();
      ++inside;
      std::this_thread::yield();
      --inside;
    };
    EXPECT_THROW(pool.Run(64, task, /*wakes=*/true), std::bad_alloc);
    EXPECT_EQ(inside, 0);
  }
}

}  // namespace
}  // namespace tensorops
