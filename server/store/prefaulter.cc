#include "server/store/prefaulter.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace tensorops::server {
namespace {

constexpr int64_t kPrefaultedAtOnce = 8 << 20;

// MADV_POPULATE_WRITE, which the headers of older systems lack.
constexpr int kPopulateWrite = 23;

// False when the buffer is gone or done, or the kernel is older than 5.14 and cannot do this.
bool PrefaultNext(const BufferPtr& buffer, int64_t& done, absl::Mutex& pause) {
  if (buffer == nullptr) return false;
  pause.Lock();
  const int64_t size = std::min(kPrefaultedAtOnce, buffer->size() - done);
  std::byte* const start = size > 0 ? buffer->data() + std::exchange(done, done + size) : nullptr;
  pause.Unlock();
  // It changes no byte, so it needs no lock, and does no harm if the buffer has just moved.
  return size > 0 && madvise(start, size, kPopulateWrite) == 0;
}

}  // namespace

Prefaulter::~Prefaulter() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    wanted_.Signal();
  }
  thread_.join();
}

void Prefaulter::Add(const Tensor& tensor) {
  const BufferPtr& buffer = tensor.buffer();
  const int64_t size = tensor.byte_size();
  if (!buffer->began_as_zeros() || size < kPrefaultedAtOnce) return;
  const absl::MutexLock lock(&mutex_);
  jobs_.push_back({buffer});
  wanted_.Signal();
}

void Prefaulter::Loop() {
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    if (jobs_.empty()) {
      wanted_.Wait(&mutex_);
      continue;
    }
    Job job = jobs_.front();
    jobs_.pop_front();
    mutex_.Unlock();
    const bool more = PrefaultNext(job.buffer.lock(), job.done, pause_);
    mutex_.Lock();
    if (more) jobs_.push_front(job);
  }
}

}  // namespace tensorops::server
