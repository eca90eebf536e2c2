#include "core/parallel/context.h"

#include <atomic>
#include <cstdlib>

#include "hwy/cache_control.h"

namespace tensorops {
namespace {

// A thread must get at least this many times Tuning::task_bytes, since handing work to a core that
// shares no cache with this one takes that long.
constexpr int64_t kLeastTasksPerThread = 2;
constexpr int64_t kTasksPerThread = 8;           // Evens out threads that start late or run slowly.
constexpr int64_t kLongestTaskBytes = 32 << 20;  // Bounds the wait for an interrupt.

// A task may have used non-temporal stores, which other threads see only after a fence.
void FinishStreaming() { hwy::FlushStream(); }

bool SpreadsOver(const Tensor& tensor, int64_t bytes) {
  if (tensor.buffer()->size() <= bytes) return false;
  int64_t extent = tensor.element_size();
  for (int d = 0; d < tensor.rank(); ++d)
    extent += std::abs(tensor.byte_stride(d)) * (tensor.shape()[d] - 1);
  return extent > bytes;
}

bool IsWorthSharing(int64_t bytes, const Tuning& tuning) {
  return bytes / (2 * kLeastTasksPerThread) >= tuning.task_bytes;
}

}  // namespace

int Context::Parallelism(int64_t count, int64_t item_bytes) const {
  const int64_t bytes = SaturatingProduct(count, item_bytes);
  if (!IsWorthSharing(bytes, tuning)) return 1;
  const int64_t tasks = std::min(count, bytes / kLeastTasksPerThread / tuning.task_bytes);
  return static_cast<int>(std::clamp<int64_t>(tasks, 1, threads->threads()));
}

bool Context::IsCold(const Tensor& tensor) const { return SpreadsOver(tensor, tuning.cache_bytes); }

bool Context::IsCold(const Tensor& tensor, int64_t run_length) const {
  const bool is_short = run_length <= 2 * kCacheLine / tensor.element_size();
  return SpreadsOver(tensor, (is_short ? 3 : 1) * tuning.cache_bytes);
}

absl::Status Context::TryTasks(int64_t count, absl::FunctionRef<absl::Status(int64_t, int)> task,
                               int64_t work) const {
  if (dry_run) return absl::OkStatus();
  if (count == 1) {
    absl::Status status = task(0, 0);
    FinishStreaming();
    return status;
  }
  std::atomic<bool> stopped = false;
  absl::Status cause;
  threads->Run(
      count,
      [&](int64_t i, int worker) {
        if (stopped) return;
        absl::Status status = i > 0 ? CheckInterrupt() : absl::OkStatus();
        if (status.ok()) status = task(i, worker);
        FinishStreaming();
        if (!status.ok() && !stopped.exchange(true)) cause = std::move(status);
      },
      IsWorthWakingThreads(work));
  return cause;
}

absl::Status Context::RunTasks(int64_t count, absl::FunctionRef<void(int64_t, int)> task,
                               int64_t work) const {
  return TryTasks(
      count,
      [&](int64_t i, int worker) {
        task(i, worker);
        return absl::OkStatus();
      },
      work);
}

absl::Status Context::ParallelFor(int64_t count, int64_t item_bytes,
                                  absl::FunctionRef<void(Range, int)> task) const {
  if (count == 0 || dry_run) return absl::OkStatus();
  const int64_t bytes = SaturatingProduct(count, item_bytes);
  if (!IsWorthSharing(bytes, tuning)) {
    task({0, count}, 0);
    FinishStreaming();
    return absl::OkStatus();
  }
  const int64_t workers = Parallelism(count, item_bytes);
  const int64_t each = std::clamp<int64_t>(
      bytes / workers / (4 * kLeastTasksPerThread * tuning.task_bytes), 1, kTasksPerThread);
  const int64_t longest = std::max(kLongestTaskBytes, kLeastTasksPerThread * tuning.task_bytes);
  const int64_t tasks = std::min(count, std::max(workers * each, bytes / longest));
  return RunTasks(
      tasks, [&](int64_t i, int worker) { task(Range::Part(count, i, tasks), worker); }, bytes);
}

}  // namespace tensorops
