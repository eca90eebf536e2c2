// Makes writes durable. Writers that arrive during one sync share the next.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/engines/scatter/footprint.h"
#include "server/base/caller.h"
#include "server/disk/checkpointer.h"
#include "server/disk/recovery.h"
#include "server/disk/shared_tables.h"

namespace tensorops::server {

struct TensorChange {
  TensorRow row;  // A `file` of 0 means that all of `content` is new; Commit then gives it one.
  const Buffer* content = nullptr;  // Must not change during the commit.
  std::vector<Footprint> changed;
};

// What reaches the disk whole, or not at all.
struct Changes {
  std::vector<TensorChange> writes;
  Names deletes;
  std::vector<RequestRow> requests;
};

class Journal {
 public:
  // Passes on what the folder holds. A newer or damaged folder is refused, and left untouched.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(
      const Path& path, const JournalOptions& options, const Context& context,
      absl::FunctionRef<absl::Status(RecoveredTensor)> on_tensor,
      Tables::Visitor<RequestRow> on_request);

  // The first of `count` numbers that this folder has never given, even before a restart.
  absl::StatusOr<Version> NewVersions(int64_t count, const Caller& caller);

  // Returns once the changes are synced. After RESOURCE_EXHAUSTED, the disk is full and has none of
  // them. After another error, a crash before the next commit could bring all of them back.
  absl::Status Commit(Changes& changes);

  // Call it before a write, holding no lock.
  absl::Status AwaitRoom(const Caller& caller) { return checkpointer_.AwaitRoom(caller); }

  int64_t size() const { return checkpointer_.backlog(); }

 private:
  class Entry;

  Journal(Folder folder, std::unique_ptr<Tables> tables, Version first_version,
          const JournalOptions& options, int64_t backlog);

  void CommitTogether(absl::Span<Entry* const> entries);

  SharedTables tables_;
  const JournalOptions options_;

  std::atomic<Version> next_version_;
  std::atomic<Version> version_ceiling_ = 0;

  absl::Mutex mutex_;
  absl::CondVar committed_;
  std::vector<Entry*> queue_ ABSL_GUARDED_BY(mutex_);
  bool committing_ ABSL_GUARDED_BY(mutex_) = false;

  Checkpointer checkpointer_;
};

}  // namespace tensorops::server
