#include "core/parallel/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/parallel/arena.h"
#include "hwy/cache_control.h"

namespace tensorops {
namespace {

using Clock = std::chrono::steady_clock;

// A helper stays this long for the caller's next job, which then needs no thread to be woken.
constexpr std::chrono::microseconds kIdleSpinTime(10);
// After this it goes back to oneTBB, which may want it for another caller.
constexpr std::chrono::milliseconds kLongestHelperRun(1);
// About what a sleeping thread takes to arrive. Waking it costs the waker a quarter of that.
constexpr std::chrono::microseconds kWakeUpTime(30);

// The tasks of one job, which its workers take in order.
class TaskSet {
 public:
  TaskSet(int64_t count, int workers, absl::FunctionRef<void(int64_t, int)> task)
      : task_(task), count_(count), workers_(workers) {}

  int workers() const { return workers_; }

  void Work(int worker) {
    for (int64_t i = next_++; i < count_; i = next_++) RunTask(i, worker);
  }

  // Call it once every worker has left.
  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // The job must outlive its helpers, so a task's std::bad_alloc may not unwind the caller.
  void RunTask(int64_t i, int worker) {
    try {
      if (!failed_) task_(i, worker);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const absl::FunctionRef<void(int64_t, int)> task_;
  const int64_t count_;
  const int workers_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

// Where one caller at a time posts its jobs, for helpers that oneTBB runs. The caller never waits
// for a helper to arrive, only for those that did to finish their tasks.
class HelperGroup : public std::enable_shared_from_this<HelperGroup> {
 public:
  void Run(TaskSet& job, Arena& arena, bool wakes) {
    tasks_ = &job;
    last_worker_ = job.workers() - 1;
    free_workers_ = last_worker_;
    if (!wakes && helpers_ == 0) wakes = HasBeenBusy();
    if (wakes && Reserve(last_worker_)) arena.Enqueue(Helper());
    job.Work(0);
    const int joined = last_worker_ - free_workers_.exchange(0);
    for (int turn = 0, done = 0; (done = done_) < joined; ++turn) {
      turn < kSpins ? hwy::Pause() : done_.wait(done);
    }
    done_.store(0, std::memory_order_relaxed);
    if (joined == 0) last_end_ = Clock::now();
  }

 private:
  static constexpr int kSpins = 2000;

  // Whether jobs have come one after another for long enough to expect more.
  bool HasBeenBusy() {
    const Clock::time_point now = Clock::now();
    if (now - last_end_ > kIdleSpinTime) busy_since_ = now;
    return now - busy_since_ > kWakeUpTime;
  }

  // Counts one more helper, unless there are enough.
  bool Reserve(int wanted) {
    for (int helpers = helpers_; helpers < wanted;) {
      if (helpers_.compare_exchange_weak(helpers, helpers + 1)) return true;
    }
    return false;
  }

  std::function<void()> Helper() {
    return [helpers = shared_from_this()] { helpers->Help(); };
  }

  void Help() {
    const Clock::time_point arrival = Clock::now();
    for (Clock::time_point end = arrival + kIdleSpinTime; Clock::now() < end;) {
      int place = free_workers_;
      if (place == 0 || !free_workers_.compare_exchange_weak(place, place - 1)) continue;
      // Helpers call each other, so that the caller need not call a hundred.
      for (int called = 0; called < 2 && place > 1 && Reserve(last_worker_); ++called) {
        Arena::EnqueueHere(Helper());
      }
      tasks_->Work(place);
      ++done_;
      done_.notify_one();
      end = std::min(Clock::now() + kIdleSpinTime, arrival + kLongestHelperRun);
    }
    --helpers_;
    // A job that has just been posted may have counted on this helper.
    if (free_workers_ > 0 && Reserve(INT_MAX)) Arena::EnqueueHere(Helper());
  }

  TaskSet* tasks_ = nullptr;
  int last_worker_ = 0;
  std::atomic<int> free_workers_ = 0;  // The workers' numbers that are still free: from 1 to this.
  std::atomic<int> helpers_ = 0;       // Here, or on their way.
  alignas(128) std::atomic<int> done_ = 0;
  Clock::time_point last_end_;
  Clock::time_point busy_since_;
};

}  // namespace

// An arena for each caller at work. In a shared one, a caller that found no free slot would wait
// for the job that holds them.
class ThreadPool::ArenaPool {
 public:
  struct Entry {
    explicit Entry(int threads) : arena(threads) {}

    Arena arena;
    std::shared_ptr<HelperGroup> helpers = std::make_shared<HelperGroup>();
  };

  explicit ArenaPool(int threads) : threads_(threads) {}
  ~ArenaPool() { delete last_.load(); }

  std::unique_ptr<Entry> Take() {
    if (Entry* const last = last_.exchange(nullptr)) return std::unique_ptr<Entry>(last);
    const absl::MutexLock lock(&mutex_);
    if (idle_.empty()) return std::make_unique<Entry>(threads_);
    std::unique_ptr<Entry> entry = std::move(idle_.back());
    idle_.pop_back();
    return entry;
  }

  void Give(std::unique_ptr<Entry> entry) {
    entry.reset(last_.exchange(entry.release()));
    if (entry == nullptr) return;
    const absl::MutexLock lock(&mutex_);
    idle_.push_back(std::move(entry));
  }

 private:
  const int threads_;

  std::atomic<Entry*> last_ = nullptr;  // Owned. Its helpers are the likeliest to be still there.
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Entry>> idle_ ABSL_GUARDED_BY(mutex_);
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : Arena::CoreCount()),
      limit_(threads > 1 ? Arena::LimitThreads(threads) : nullptr),
      arenas_(std::make_unique<ArenaPool>(threads_)) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::Run(int64_t count, absl::FunctionRef<void(int64_t, int)> task, bool wakes) {
  const int workers = static_cast<int>(std::min<int64_t>(count, threads_));
  if (workers <= 1) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  TaskSet job(count, workers, task);
  std::unique_ptr<ArenaPool::Entry> entry = arenas_->Take();
  entry->helpers->Run(job, entry->arena, wakes);
  arenas_->Give(std::move(entry));
  job.RethrowFailure();
}

ThreadPool& OneThread() {
  static auto* const pool = new ThreadPool(1);
  return *pool;
}

ThreadPool& DefaultThreads() {
  // Never destroyed: oneTBB may be gone by the time that statics are.
  static auto* const pool = new ThreadPool();
  return *pool;
}

}  // namespace tensorops
