// The one interface through which the store reaches files, so that a test can lose what was not
// synced, tear a write, or fail any call. Errors name the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/base/hash.h"

namespace tensorops::server {

using Path = std::filesystem::path;

// RESOURCE_EXHAUSTED if the disk is full, NOT_FOUND if the file is missing, or else UNAVAILABLE.
absl::Status FileError(int error_number, absl::string_view action, const Path& path);

// DATA_LOSS.
absl::Status Damaged(const Path& path, absl::string_view fault);

// Reads and writes bypass the page cache, where the file system allows it, if their offset, size
// and address are all multiples of this.
inline constexpr int64_t kDiskBlockBytes = 4096;

// Thread-safe.
class File {
 public:
  virtual ~File() = default;

  virtual const Path& path() const = 0;
  virtual absl::StatusOr<int64_t> Size() = 0;

  // Fills `bytes`, with zeros past the end of the file.
  virtual absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) = 0;
  virtual absl::Status Write(int64_t offset, Bytes bytes) = 0;

  // Takes disk space for the first `size` bytes.
  virtual absl::Status Allocate(int64_t size) = 0;
  virtual absl::Status Truncate(int64_t size) = 0;

  // Makes the bytes and the size durable, but not the file's name.
  virtual absl::Status Sync() = 0;
};

// Thread-safe. New files and folders are private to their owner.
class FileSystem {
 public:
  enum class Mode : uint8_t {
    kRead,
    kWrite,   // The file must exist.
    kCreate,  // The file is made, or emptied.
  };

  virtual ~FileSystem() = default;

  virtual absl::StatusOr<std::unique_ptr<File>> Open(const Path& path, Mode mode) = 0;
  virtual absl::Status Rename(const Path& from, const Path& to) = 0;

  // Removes a file or an empty folder, if it is there.
  virtual absl::Status Remove(const Path& path) = 0;

  // A folder that already holds something keeps its mode.
  virtual absl::Status MakeFolder(const Path& path) = 0;

  // Makes the creation, renaming and removal of a folder's entries durable.
  virtual absl::Status SyncFolder(const Path& path) = 0;

  // The names in a folder, in no order. A missing folder has none.
  virtual absl::StatusOr<std::vector<std::string>> List(const Path& path) = 0;

  virtual absl::StatusOr<int64_t> FreeBytes(const Path& path) = 0;

  // Locks a folder for as long as the result lives. It is null if another process has the lock.
  virtual absl::StatusOr<std::shared_ptr<void>> TryLock(const Path& path) = 0;
};

// The machine's own files.
FileSystem& SystemFiles();

// Opens a file that the folder's other files refer to, so that it is damage if it is missing.
absl::StatusOr<std::unique_ptr<File>> OpenNeeded(FileSystem& files, const Path& path);

}  // namespace tensorops::server
