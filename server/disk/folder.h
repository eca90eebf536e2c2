// The data folder: its lock, its format and the names of its files. See docs/storage-format.md.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/disk/file_system.h"

namespace tensorops::server {

// Names a file of extents or of patches. 0 is none.
using FileId = uint64_t;

// Thread-safe, once it has been opened.
class Folder {
 public:
  static constexpr uint64_t kFormat = 2;
  static constexpr uint64_t kNoFormat = 0;  // Nothing has been stored in the folder yet.

  // Locks a folder that exists, and reads its head. Nothing in it changes.
  static absl::StatusOr<std::unique_ptr<Folder>> Open(const Path& path, FileSystem& files);

  FileSystem& files() const { return files_; }
  const Path& path() const { return path_; }
  Path manifest_path() const { return path_ / "manifest"; }
  Path log_path() const { return path_ / "log"; }
  Path data_path() const { return path_ / "data"; }
  Path SegmentPath(uint64_t number) const;
  Path DataPath(FileId file) const;

  // The numbers of the files "N.log" in log_path, or "N.bin" in another folder, in order.
  absl::StatusOr<std::vector<uint64_t>> ListNumbers(const Path& folder) const;

  uint64_t format() const { return format_; }

  // How far the log is known to have been synced; in format 1, how many commits have been. A log
  // that is damaged at its end looks like one that a crash cut short, and only this tells them
  // apart.
  uint64_t least_synced() const { return least_synced_; }

  // Marks the folder as being of this release's format, durably and in one step.
  absl::Status CreateHead();

  // Makes log_path and data_path, and syncs the names in all three folders.
  absl::Status MakeAndSyncFolders();

  // Call it after a sync of the log, from one thread at a time. Being only a lower bound, the
  // position needs no sync of its own.
  absl::Status RecordSynced(uint64_t position);

  // The same with a sync, for a position that may be lower than the last.
  absl::Status ResetSynced(uint64_t position);

  FileId NewFileId() { return ++last_file_; }
  void SkipFileIds(FileId last) { last_file_ = last; }

  // Removes a file that nothing refers to. If that fails, the next start removes it.
  void Discard(const Path& path) const;

  // Keeps a data file that nothing refers to, if few are kept. Many disks write over old blocks
  // much
  // faster than they free them and take new ones.
  void KeepSpare(FileId file, int64_t size);
  // Makes a data file, from a spare one if `is_large`. Then it has old bytes, and may be too long.
  absl::StatusOr<std::unique_ptr<File>> CreateFile(const Path& path, bool is_large);
  void RemoveSpares();
  int64_t spare_bytes() const;

  void CountWritten(int64_t bytes) { written_bytes_ += bytes; }
  int64_t written_bytes() const { return written_bytes_; }

 private:
  Folder(Path path, FileSystem& files) : path_(std::move(path)), files_(files) {}

  Path head_path() const { return path_ / "head"; }
  absl::Status ReadHead();
  FileId TakeSpare();  // 0 if there is none.

  const Path path_;
  FileSystem& files_;
  std::shared_ptr<void> lock_;
  std::unique_ptr<File> head_;
  uint64_t format_ = kNoFormat;
  uint64_t least_synced_ = 0;
  std::atomic<FileId> last_file_ = 0;
  std::atomic<int64_t> written_bytes_ = 0;

  mutable absl::Mutex spares_mutex_;
  std::vector<std::pair<FileId, int64_t>> spares_
      ABSL_GUARDED_BY(spares_mutex_);  // With their sizes.
};

}  // namespace tensorops::server
