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
  int64_t cache_bytes = 1 << 20;    // What stays in one core's cache.
  int64_t stream_bytes = 32 << 20;  // What stays in the cache that cores share.
};

// Work is counted in bytes copied within the cache. Finding a run by its offset costs this many.
inline constexpr int64_t kRunCost = 32;

struct Context {
  Allocator* allocator = &DefaultPool();
  ThreadPool* threads = &DefaultThreads();

  // Optional. Polled between tasks, from any thread; an error stops the work and is returned.
  std::function<absl::Status()> interrupt;

  Tuning tuning;

  // Buffers have sizes and no bytes: engines allocate what they would, and run nothing.
  bool dry_run = false;

  // How many threads these items can keep busy, which bounds the `worker` of a ParallelFor.
  int Parallelism(int64_t count, int64_t item_bytes) const;

  // Calls task(i, worker) for each i in [0, count), as ThreadPool::Run does; in a dry run, for
  // none. `work` is that of them all, in bytes.
  absl::Status RunTasks(int64_t count, absl::FunctionRef<void(int64_t, int)> task,
                        int64_t work = INT64_MAX) const;

  // The same for tasks that can fail. The first failure stops those that have not begun.
  absl::Status TryTasks(int64_t count, absl::FunctionRef<absl::Status(int64_t, int)> task,
                        int64_t work = INT64_MAX) const;

  // Covers [0, count) with ranges, sized from the memory traffic of one item.
  absl::Status ParallelFor(int64_t count, int64_t item_bytes,
                           absl::FunctionRef<void(Range, int)> task) const;

  // Whether a tensor's elements are spread over more than the cache holds.
  bool IsCold(const Tensor& tensor) const;

  // The same for runs of this length. Prefetching short ones costs as much as moving them, so it
  // pays only once most of them miss the core's cache.
  bool IsCold(const Tensor& tensor, int64_t run_length) const;

  // The same for a tensor that is read in order. The hardware keeps up with the shared cache.
  bool IsColdInOrder(const Tensor& tensor) const {
    return tensor.buffer()->size() > tuning.stream_bytes / 2 && IsCold(tensor);
  }

  // Whether a result should bypass the cache, as it would not fit beside what is read for it.
  bool ShouldBypassCache(int64_t written_bytes, int64_t read_bytes) const {
    return written_bytes > tuning.stream_bytes / 8 &&
           read_bytes > tuning.stream_bytes - written_bytes;
  }

  // The work of moving one run of a tensor that is cold, or is not.
  static int64_t RunCost(int64_t bytes, bool cold) { return (bytes + kRunCost) * (cold ? 2 : 1); }

  // Whether work is enough to count on other threads, which may be asleep.
  bool IsWorthWakingThreads(int64_t work) const { return work / 32 >= tuning.task_bytes; }

  // For a write that must run to its end.
  Context Uninterrupted() const { return {allocator, threads, nullptr, tuning, dry_run}; }

  absl::Status CheckInterrupt() const { return interrupt ? interrupt() : absl::OkStatus(); }
};

}  // namespace tensorops
