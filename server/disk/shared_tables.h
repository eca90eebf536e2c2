// A data folder and its tables, as committers and checkpoints share them.
#pragma once

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "server/disk/folder.h"
#include "server/disk/tables.h"

namespace tensorops::server {

class SharedTables {
 public:
  using Body = absl::FunctionRef<absl::Status(Tables&)>;

  SharedTables(Folder folder, std::unique_ptr<Tables> tables)
      : folder_(std::move(folder)), tables_(std::move(tables)) {}

  const Folder& folder() const { return folder_; }

  absl::Status Read(Body body);

  // One synced transaction. If the disk is full, `body` may be run again. With `frees_space`, it
  // may then use the folder's reserve.
  absl::Status Write(Body body, bool frees_space = false);

 private:
  absl::Status WriteOnce(Body body) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Folder folder_;
  absl::Mutex mutex_;
  const std::unique_ptr<Tables> tables_ ABSL_PT_GUARDED_BY(mutex_);
  bool reserve_released_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensorops::server
