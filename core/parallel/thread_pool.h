// The threads that kernels run on.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace tensorops {

// Any number of callers may share a pool. Each works on its own job, and oneTBB divides the workers
// among them, so a huge job cannot starve a small one.
class ThreadPool {
 public:
  // `threads` counts the caller; 0 means one for each core. While a pool of two or more lives, it
  // sets oneTBB's limit for the whole process, and the smallest such pool wins.
  explicit ThreadPool(int threads = 0);
  virtual ~ThreadPool();

  int threads() const { return threads_; }

  // Calls task(i, worker) for each i in [0, count). No two tasks of this call run at once with the
  // same `worker`, which is less than both `count` and threads().
  //
  // Without `wakes`, the job is too short to wake a thread for. It goes to those that are awake.
  virtual void Run(int64_t count, absl::FunctionRef<void(int64_t, int)> task, bool wakes);

 private:
  class ArenaPool;

  int threads_;
  std::shared_ptr<void> limit_;
  std::unique_ptr<ArenaPool> arenas_;
};

// Runs every task on its caller.
ThreadPool& OneThread();

// A process-wide pool with a thread for each core.
ThreadPool& DefaultThreads();

}  // namespace tensorops
