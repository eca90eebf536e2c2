// The two ways to put tensors into a backup's folder: whole, or as changes.
#pragma once

#include <memory>

#include "client/cli/backup/chain.h"
#include "client/cli/backup/folder.h"
#include "client/cli/backup/manifest.h"

namespace tensorops::cli {

class BackupWriter {
 public:
  virtual ~BackupWriter() = default;

  // Tensors come in the order of their names. One that has not ended is dropped.
  virtual absl::Status Begin(const Listing& tensor) = 0;
  virtual absl::Status Append(wire::Bytes bytes) = 0;
  virtual absl::Status End() = 0;

  // Commits the files that are still open.
  virtual absl::StatusOr<Manifest> Finish() = 0;
};

std::unique_ptr<BackupWriter> MakeFullWriter(FolderWriter& folder);
std::unique_ptr<BackupWriter> MakeIncrementalWriter(FolderWriter& folder, BackupChain& base);

}  // namespace tensorops::cli
