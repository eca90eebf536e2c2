// Disk space that is held back in a file, for work that must go on when the disk is full.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "server/disk/file_system.h"

namespace tensorops::server {

// Thread-safe.
class Reserve {
 public:
  Reserve(FileSystem& files, Path path) : files_(files), path_(std::move(path)) {}

  // Makes it from one to two times this large. After a failure, it holds as much as there was room
  // for.
  absl::Status Hold(int64_t size);

  // Gives the space to `work`, and then takes back what it can. Hold waits meanwhile, so writers
  // that call it first cannot take the space.
  absl::Status LendTo(absl::FunctionRef<absl::Status()> work);

 private:
  absl::Status Grow() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  FileSystem& files_;
  const Path path_;
  absl::Mutex mutex_;
  int64_t wanted_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t held_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
