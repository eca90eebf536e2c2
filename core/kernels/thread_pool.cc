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
  // The counters also order the tasks' memory accesses for ThreadSanitizer, which cannot see
  // oneTBB's.
  std::atomic<int64_t> next = 0;
  std::atomic<int> finished = 0;
  const auto work = [&](int worker) {
    for (int64_t i = next++; i < count; i = next++) task(i, worker);
    ++finished;
  };
  next.store(0);
  std::unique_ptr<tbb::task_arena> arena = arenas_->Take();
  arena->execute([&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
  arenas_->Give(std::move(arena));
  static_cast<void>(finished.load());
}

ThreadPool& DefaultThreads() {
  // Never destroyed: oneTBB may be gone by the time that statics are.
  static auto* const pool = new ThreadPool();
  return *pool;
}

}  // namespace tensorops
