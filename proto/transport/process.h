// Settings of the whole process, on which gRPC's speed depends.
#pragma once

#include <grpcpp/version_info.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"

namespace tensorops::wire {

// Some builds of Abseil record the order of every lock, which costs a call microseconds. It is for
// a program to choose this, and not for the library.
inline void SkipLockOrderChecks() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

// These versions of gRPC hand every read to a pool of their own, which makes a small call take
// several times as long. Call it before any thread starts. A user's own choice of experiments
// stands.
inline void PollOnWaitingThreads() {
  if constexpr (GRPC_CPP_VERSION_MINOR >= 60 && GRPC_CPP_VERSION_MINOR <= 83) {
    setenv("GRPC_EXPERIMENTS", "-event_engine_client,-event_engine_listener", /*replace=*/0);
  }
}

// gRPC reads into small blocks of the heap. By default glibc returns them to the system after every
// large reply, and faulting them in again takes a third of the call. Once it has seen a large block
// freed, it keeps twice that much, unless the program has chosen its own thresholds: see
// mallopt(3).
inline void KeepHeapWarm() {
  void* volatile block = std::malloc(16 << 20);
  std::free(block);
}

}  // namespace tensorops::wire
