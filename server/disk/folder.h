// The data folder: its lock, its format and the names of its files. See docs/storage-format.md.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "server/disk/file.h"

namespace tensorops::server {

// Names a file of tensor bytes or of patches. It is never reused.
using FileId = uint64_t;
using FileIds = absl::flat_hash_set<FileId>;

class Folder {
 public:
  static constexpr uint64_t kFormat = 1;

  // Makes the folder if need be, and locks it. Nothing in it changes.
  static absl::StatusOr<Folder> Open(const Path& path);

  const Path& path() const { return path_; }
  Path head_path() const { return path_ / "head"; }
  Path database_path() const { return path_ / "journal.db"; }
  Path files_path() const { return path_ / "tensors"; }
  Path PathOf(FileId file) const;

  // False until Prepare has first run.
  bool has_head() const { return has_head_; }

  // The database must hold at least this many commits. SQLite takes a damaged log for a short one,
  // so only a count kept outside it shows that commits are missing.
  uint64_t least_commits() const { return least_commits_; }

  // Readies a folder that has passed its checks for writing, and removes the files not `in_use`.
  absl::Status Prepare(const FileIds& in_use);

  // Call it once that many commits have been synced. It needs no sync, being only a lower bound.
  absl::Status RecordCommits(uint64_t commits) const;

  void Remove(FileId file) const;

  // Space is held back so that a delete can still be committed when the disk is full.
  bool HoldReserve() const;
  void ReleaseReserve() const;

 private:
  absl::Status ReadHead();
  absl::Status CreateHead() const;

  Path path_;
  File lock_;
  File head_;
  bool has_head_ = false;
  uint64_t least_commits_ = 0;
};

}  // namespace tensorops::server
