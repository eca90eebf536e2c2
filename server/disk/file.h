// Files, with errors that name them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/base/hash.h"

namespace tensorops::server {

using Path = std::filesystem::path;

// RESOURCE_EXHAUSTED if the disk is full, NOT_FOUND if the file is missing, or else UNAVAILABLE.
absl::Status FileError(int error_number, absl::string_view action, const Path& path);

// DATA_LOSS.
absl::Status Damaged(const Path& path, absl::string_view fault);

class File {
 public:
  // `flags` are those of open(2). A new file is private to its owner.
  static absl::StatusOr<File> Open(const Path& path, int flags);

  File() = default;
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  const Path& path() const { return path_; }

  absl::StatusOr<int64_t> Size() const;

  // Fills `bytes`, with zeros past the end of the file.
  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const;
  absl::Status Write(int64_t offset, Bytes bytes) const;
  absl::Status Sync() const;

  // Takes disk space for the first `size` bytes.
  absl::Status Allocate(int64_t size) const;

  // False if another process holds the lock. It lasts until the file is closed.
  absl::StatusOr<bool> TryLock() const;

 private:
  int descriptor_ = -1;
  Path path_;
};

// Makes the creation and renaming of a folder's files durable.
absl::Status SyncFolder(const Path& folder);

}  // namespace tensorops::server
