// All that the kernels ask of oneTBB: threads, and their fair division among callers.
#pragma once

#include <functional>
#include <memory>

namespace tensorops {

// A share of the process's workers.
class Arena {
 public:
  // `threads` counts the owner, who does not enter it.
  explicit Arena(int threads);

  // Has a worker call `task` when one is free. The task may outlive the arena.
  void Enqueue(std::function<void()> task);

  // The same from within a task, to that task's arena.
  static void EnqueueHere(std::function<void()> task);

  static int CoreCount();

  // While the result lives, the process has `threads - 1` workers, or the least that any asks for.
  static std::shared_ptr<void> LimitThreads(int threads);

 private:
  std::shared_ptr<void> arena_;
};

}  // namespace tensorops
