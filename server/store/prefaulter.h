// Gives pages to stored tensors that have never been touched, on a thread of its own.
//
// A large tensor of zeros is made at once, since the system zeroes a page only at its first touch.
// Left at that, a write of a thousand rows could have to wait for a thousand huge pages.
#pragma once

#include <deque>
#include <memory>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "core/tensor/tensor.h"

namespace tensorops::server {

class Prefaulter {
 public:
  Prefaulter() : thread_([this] { Loop(); }) {}
  ~Prefaulter();

  // It holds the buffer for only a moment at a time, so a delete still frees it.
  void Add(const Tensor& tensor);

  // While this is held, it looks at no buffer, so one may be moved.
  absl::Mutex& pause() { return pause_; }

 private:
  struct Job {
    std::weak_ptr<Buffer> buffer;
    int64_t done = 0;
  };

  void Loop();

  absl::Mutex pause_;
  absl::Mutex mutex_;
  absl::CondVar wanted_;
  std::deque<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace tensorops::server
