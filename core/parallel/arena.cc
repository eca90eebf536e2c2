#include "core/parallel/arena.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <utility>

namespace tensorops {

Arena::Arena(int threads) : arena_(std::make_shared<tbb::task_arena>(threads)) {}

void Arena::Enqueue(std::function<void()> task) {
  static_cast<tbb::task_arena*>(arena_.get())->enqueue(std::move(task));
}

void Arena::EnqueueHere(std::function<void()> task) {
  tbb::this_task_arena::enqueue(std::move(task));
}

int Arena::CoreCount() { return tbb::info::default_concurrency(); }

std::shared_ptr<void> Arena::LimitThreads(int threads) {
  return std::make_shared<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                               threads);
}

}  // namespace tensorops
