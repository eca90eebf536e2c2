#include "core/kernels/thread_pool.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/kernels/context.h"

namespace tensorops {

// An arena for each caller at work. In a shared one, a caller that found no free slot would wait
// for the job that holds them.
class ThreadPool::Arenas {
 public:
  explicit Arenas(int threads) : threads_(threads) {
    if (threads > 0) limit_.emplace(tbb::global_control::max_allowed_parallelism, threads);
  }

  std::unique_ptr<tbb::task_arena> Take() {
    const absl::MutexLock lock(&mutex_);
    if (idle_.empty()) {
      return std::make_unique<tbb::task_arena>(threads_ > 0 ? threads_
                                                            : int{tbb::task_arena::automatic});
    }
    std::unique_ptr<tbb::task_arena> arena = std::move(idle_.back());
    idle_.pop_back();
    return arena;
  }

  void Give(std::unique_ptr<tbb::task_arena> arena) {
    const absl::MutexLock lock(&mutex_);
    idle_.push_back(std::move(arena));
  }

 private:
  const int threads_;
  std::optional<tbb::global_control> limit_;
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<tbb::task_arena>> idle_ ABSL_GUARDED_BY(mutex_);
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : tbb::info::default_concurrency()),
      arenas_(std::make_unique<Arenas>(threads)) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::Run(int64_t count, absl::FunctionRef<void(int64_t, int)> task) {
  const int workers = static_cast<int>(std::min<int64_t>(count, threads_));
  if (workers <= 1) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  // Each worker starts on a stretch of its own, which it is likely to have cached if the last job
  // was over the same data. Then it helps the others.
  struct alignas(128) Stretch {
    std::atomic<int64_t> taken;
  };
  std::vector<Stretch> stretches(workers);
  // This also orders the tasks' memory accesses for ThreadSanitizer, which cannot see into oneTBB.
  std::atomic<int> visits = 0;
  const auto work = [&](int worker) {
    ++visits;
    for (int turn = 0; turn < workers; ++turn) {
      const int owner = (worker + turn) % workers;
      const Range tasks = Range::Part(count, owner, workers);
      std::atomic<int64_t>& taken = stretches[owner].taken;
      while (taken.load(std::memory_order_relaxed) < tasks.size()) {
        if (const int64_t i = tasks.begin + taken++; i < tasks.end) task(i, worker);
      }
    }
    ++visits;
  };
  std::unique_ptr<tbb::task_arena> arena = arenas_->Take();
  ++visits;
  arena->execute([&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
  ++visits;
  arenas_->Give(std::move(arena));
}

ThreadPool& DefaultThreads() {
  // Never destroyed: oneTBB may be gone by the time that statics are.
  static auto* const pool = new ThreadPool();
  return *pool;
}

}  // namespace tensorops
