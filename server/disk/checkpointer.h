// Moves patches from the database into their tensors' files, on a thread of its own.
//
// It never reads a live tensor. A crash in the middle leaves a file partly patched and its patches
// in the database, and applying them again gives the same bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/base/caller.h"
#include "server/disk/shared_tables.h"

namespace tensorops::server {

struct JournalOptions {
  // A checkpoint starts when the journal has grown to this size.
  int64_t checkpoint_bytes = 64 << 20;

  absl::Duration request_id_lifetime = absl::Minutes(10);

  // Told how long each one took.
  std::function<void(absl::Duration)> on_sync = [](absl::Duration) {};
  std::function<void(absl::Duration)> on_checkpoint = [](absl::Duration) {};
};

class Checkpointer {
 public:
  Checkpointer(SharedTables& tables, JournalOptions options, int64_t backlog);
  ~Checkpointer();

  // What the journal has gained since the last checkpoint began.
  int64_t backlog() const;
  void AddBacklog(int64_t bytes);

  // Holds a writer back while the journal is far past its size.
  absl::Status AwaitRoom(const Caller& caller);

 private:
  void Loop();
  absl::Status Checkpoint();
  absl::Status CheckStopping() const;

  SharedTables& tables_;
  const JournalOptions options_;
  mutable absl::Mutex mutex_;
  absl::CondVar due_;
  absl::CondVar done_;
  int64_t backlog_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);  // Of the last checkpoint.
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace tensorops::server
