// Abseil's locks and oneTBB's workers, as ThreadSanitizer can see them.
//
// The packaged Abseil and oneTBB are not instrumented, so everything that they order would show as
// a race. Linking these definitions in their place needs no suppression, which could hide a real
// one.
#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/parallel/arena.h"

namespace {

// A lock's word counts in these, above the bits that Abseil's destructors look at.
constexpr intptr_t kStep = 256;
constexpr intptr_t kWriter = -kStep;

void Pause() { absl::SleepFor(absl::Microseconds(50)); }

}  // namespace

namespace absl {
ABSL_NAMESPACE_BEGIN

void Mutex::Lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  for (intptr_t free = 0; !mu_.compare_exchange_weak(free, kWriter, std::memory_order_acquire);
       free = 0) {
    std::this_thread::yield();
  }
}

void Mutex::Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS { mu_.store(0, std::memory_order_release); }

void Mutex::ReaderLock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  for (;; std::this_thread::yield()) {
    intptr_t readers = mu_.load(std::memory_order_relaxed);
    if (readers != kWriter &&
        mu_.compare_exchange_weak(readers, readers + kStep, std::memory_order_acquire)) {
      return;
    }
  }
}

void Mutex::ReaderUnlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  mu_.fetch_sub(kStep, std::memory_order_release);
}

bool Mutex::AwaitWithDeadline(const Condition& condition,
                              Time deadline) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  while (!condition.Eval() && Now() < deadline) {
    Unlock();
    Pause();
    Lock();
  }
  return condition.Eval();
}

bool CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const intptr_t signals = cv_.load(std::memory_order_relaxed);
  const auto signalled = [&] { return cv_.load(std::memory_order_relaxed) != signals; };
  mutex->Unlock();
  while (!signalled() && Now() < deadline) Pause();
  mutex->Lock();
  return !signalled();
}

bool CondVar::WaitWithTimeout(Mutex* mutex, Duration timeout) {
  return WaitWithDeadline(mutex, Now() + timeout);
}

void CondVar::Wait(Mutex* mutex) { WaitWithDeadline(mutex, InfiniteFuture()); }
void CondVar::Signal() { SignalAll(); }
void CondVar::SignalAll() { cv_.fetch_add(kStep, std::memory_order_relaxed); }

ABSL_NAMESPACE_END
}  // namespace absl

namespace tensorops {

Arena::Arena(int /*threads*/) {}
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Arena::Enqueue(std::function<void()> task) { EnqueueHere(std::move(task)); }
void Arena::EnqueueHere(std::function<void()> task) { std::thread(std::move(task)).detach(); }
int Arena::CoreCount() { return 4; }
std::shared_ptr<void> Arena::LimitThreads(int /*threads*/) { return nullptr; }

}  // namespace tensorops
