#include "server/rpc/memory_watch.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "absl/base/config.h"

namespace tensorops::server {
namespace {

// For the program itself, and for the margins below.
constexpr int64_t kFixedAllowance = 68 << 20;

// This far below the bound, free memory goes back to the system; this far, half of the receiving
// calls are shed; and this far, all of them.
constexpr int64_t kTrimMargin = 48 << 20;
constexpr int64_t kShedMargin = 32 << 20;
constexpr int64_t kLastMargin = 20 << 20;

constexpr int64_t kMostKeptByHeap = 32 << 20;

// Memory grows only while the process runs, so the watch goes by processor time, and an idle server
// never wakes it.
constexpr timespec kProcessorTimeBetweenLooks = {.tv_sec = 0, .tv_nsec = 2'000'000};

int64_t ResidentBytes() {
  int64_t pages = 0;
#ifndef ABSL_HAVE_ADDRESS_SANITIZER  // Most of the process would be the sanitizer's own.
  std::ifstream("/proc/self/statm") >> pages >> pages;  // The second number.
#endif
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

int64_t TransportAllowance(const Service& service) {
  return std::max(service.pool.limit() / 10 + (32 << 20), 2 * service.limits.max_message_bytes);
}

MemoryWatch::MemoryWatch(Dispatcher& dispatcher)
    : dispatcher_(dispatcher), pool_(dispatcher.service().pool), thread_([this] { Watch(); }) {
  // Each of glibc's heaps keeps this much when it is freed, so that gRPC reads into warm pages.
  // Left alone, the amount starts too small for that, and can grow past what the allowance has.
  const auto kept = static_cast<int>(
      std::min<int64_t>(TransportAllowance(dispatcher.service()) / 16, kMostKeptByHeap));
  mallopt(M_TRIM_THRESHOLD, kept);
  mallopt(M_MMAP_THRESHOLD, kept / 2);
}

MemoryWatch::~MemoryWatch() {
  stopping_ = true;
  while (!stopped_) std::this_thread::yield();  // Spends the processor time that wakes it.
  thread_.join();
}

void MemoryWatch::Watch() {
  while (!stopping_) {
    clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &kProcessorTimeBetweenLooks, nullptr);
    if (Room() < kTrimMargin) Relieve();
  }
  stopped_ = true;
}

// What the pool has free does not count, since a kernel can fill it between two looks.
int64_t MemoryWatch::Room() const {
  const auto in_pool = [&] { return pool_.used() + pool_.warm(); };
  const int64_t before = in_pool();
  const int64_t resident = ResidentBytes();
  const int64_t outside_pool = resident - std::max(before, in_pool());
  return TransportAllowance(dispatcher_.service()) + kFixedAllowance - outside_pool;
}

void MemoryWatch::Relieve() {
  malloc_trim(0);
  const int64_t room = Room();
  if (room < kShedMargin) dispatcher_.ShedReceivers(/*all=*/room < kLastMargin);
}

}  // namespace tensorops::server
