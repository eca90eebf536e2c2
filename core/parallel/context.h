// What a kernel runs with: memory, threads and a way to be stopped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/base/arithmetic.h"
#include "core/parallel/thread_pool.h"
#include "core/tensor/memory_pool.h"
#include "core/tensor/tensor.h"

namespace tensorops {

// Sizes at which the engines change method. None of them changes a result; tests shrink them to
// reach every path with small inputs.
struct Tuning {
  int64_t task_bytes = 64 << 10;    // The least work worth a task of its own.
  int64_t cache_bytes = 1 << 20;    // How much stays in one core's cache.
  int64_t stream_bytes = 32 << 20;  // How much stays in the cache that cores share.
};

// The engines estimate work as a number of bytes copied within the cache. This is the overhead of
// finding one run by its offset, in that unit.
inline constexpr int64_t kRunCost = 32;

struct Context {
  Allocator* allocator = &DefaultPool();
  ThreadPool* threads = &DefaultThreads();

  // Optional. Polled between tasks, from any thread; an error stops the work and is returned.
  std::function<absl::Status()> interrupt;

  Tuning tuning;

  // In a dry run, buffers have sizes but no bytes: engines allocate what they would, and run no
  // loop.
  bool dry_run = false;

  // Returns how many threads `count` items of `item_bytes` work each can keep busy. A ParallelFor
  // over the same items passes only `worker` numbers below that.
  int Parallelism(int64_t count, int64_t item_bytes) const;

  // Calls task(i, worker) for each i in [0, count), in parallel. No two tasks with the same
  // `worker` run at once. A dry run calls none. `work` estimates all the tasks together, in bytes.
  absl::Status RunTasks(int64_t count, absl::FunctionRef<void(int64_t, int)> task,
                        int64_t work = INT64_MAX) const;

  // As RunTasks, for tasks that can fail. The first failure is returned, and stops the tasks that
  // have not begun.
  absl::Status TryTasks(int64_t count, absl::FunctionRef<absl::Status(int64_t, int)> task,
                        int64_t work = INT64_MAX) const;

  // Calls task(range, worker) in parallel for ranges that cover [0, count). Their size follows from
  // `item_bytes`, the memory traffic of one item.
  absl::Status ParallelFor(int64_t count, int64_t item_bytes,
                           absl::FunctionRef<void(Range, int)> task) const;

  // Whether a tensor's elements span more memory than one core's cache holds, so that reading them
  // is worth prefetching.
  bool IsCold(const Tensor& tensor) const;

  // As IsCold, for reads of runs of this length. Prefetching a short run costs as much as copying
  // it, so that pays only once most of them miss the core's cache.
  bool IsCold(const Tensor& tensor, int64_t run_length) const;

  // As IsCold, for a tensor that is read in order. The hardware prefetcher is then enough, unless
  // the tensor outgrows the shared cache too.
  bool IsColdInOrder(const Tensor& tensor) const {
    return tensor.buffer()->size() > tuning.stream_bytes / 2 && IsCold(tensor);
  }

  // Whether a result should be written with non-temporal stores, since it would not fit in the
  // shared cache beside what is read for it.
  bool ShouldBypassCache(int64_t written_bytes, int64_t read_bytes) const {
    return written_bytes > tuning.stream_bytes / 8 &&
           read_bytes > tuning.stream_bytes - written_bytes;
  }

  // Estimates the work of copying one run of `bytes`, which doubles if its tensor is cold.
  static int64_t RunCost(int64_t bytes, bool cold) { return (bytes + kRunCost) * (cold ? 2 : 1); }

  // Whether `work` lasts long enough for sleeping threads to wake and help with it.
  bool IsWorthWakingThreads(int64_t work) const { return work / 32 >= tuning.task_bytes; }

  // Returns this context without its interrupt, for a write that must run to its end.
  Context Uninterrupted() const { return {allocator, threads, nullptr, tuning, dry_run}; }

  absl::Status CheckInterrupt() const { return interrupt ? interrupt() : absl::OkStatus(); }
};

}  // namespace tensorops
