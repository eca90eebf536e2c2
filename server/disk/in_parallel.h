// Runs tasks that wait for the disk, which must not hold up the threads that run kernels.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tensorops::server {

// Calls task(i, worker) for each i in [0, count), with `worker` below `workers`. The first failure
// is returned, and stops the tasks that have not begun.
inline absl::Status InParallel(int64_t count, int workers,
                               absl::FunctionRef<absl::Status(int64_t, int)> task) {
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  absl::Status failure;
  const auto work = [&](int worker) {
    for (int64_t i = next++; i < count && !failed; i = next++) {
      absl::Status status = task(i, worker);
      if (!status.ok() && !failed.exchange(true)) failure = std::move(status);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int worker = 1; worker < std::min<int64_t>(workers, count); ++worker) {
      threads.emplace_back(work, worker);
    }
    work(0);
  }
  return failure;
}

}  // namespace tensorops::server
