// All that the kernels ask of oneTBB: threads, and their fair division among callers.
#pragma once

#include <functional>
#include <memory>

namespace tensorops {

// A oneTBB task arena: one caller's share of the process's worker threads.
class Arena {
 public:
  // `threads` includes the calling thread, although that never enters the arena.
  explicit Arena(int threads);

  // Has a worker call `task` when one is free. The task may outlive the arena.
  void Enqueue(std::function<void()> task);

  // As Enqueue, but called from within a task, and onto that task's arena.
  static void EnqueueHere(std::function<void()> task);

  static int CoreCount();

  // Limits the process to `threads - 1` workers while the result lives. Of several limits, the
  // lowest holds.
  static std::shared_ptr<void> LimitThreads(int threads);

 private:
  std::shared_ptr<void> arena_;
};

}  // namespace tensorops
