// A backup's folder: its files, and the list of their checksums that makes it whole.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/files/output_file.h"
#include "proto/wire/payload.h"

namespace tensorops::cli {

inline absl::string_view AsText(wire::Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

using ChecksumsByFile = std::map<std::string, std::string>;

// Unless Finish succeeds, destroying it removes all that it has written.
class FolderWriter {
 public:
  // The folder must be new or empty.
  static absl::StatusOr<std::unique_ptr<FolderWriter>> Create(const std::string& folder);

  FolderWriter(const FolderWriter&) = delete;
  FolderWriter& operator=(const FolderWriter&) = delete;
  ~FolderWriter();

  // Absolute, with no symbolic link.
  const std::filesystem::path& path() const { return path_; }

  // The file is part of the backup once it has been given to Commit.
  absl::StatusOr<std::unique_ptr<files::OutputFile>> NewFile(const std::string& name) const;
  absl::Status Commit(files::OutputFile& file);

  // Writes and commits a file of these parts.
  absl::Status Save(const std::string& name, absl::Span<const absl::string_view> parts);

  void RemoveFiles();

  // Writes the list of checksums, and returns once the whole backup is on disk.
  absl::Status Finish();

 private:
  FolderWriter(std::filesystem::path path, std::filesystem::path existing)
      : path_(std::move(path)), existing_(std::move(existing)) {}

  const std::filesystem::path path_;
  const std::filesystem::path
      existing_;  // The nearest of it and its parents that was there before.
  ChecksumsByFile checksums_;
  bool finished_ = false;
};

class FolderReader {
 public:
  // Reads only the list of checksums.
  static absl::StatusOr<FolderReader> Open(const std::filesystem::path& folder);

  const std::filesystem::path& path() const { return path_; }

  // A checksum of the whole backup, by which an incremental one recognises its base.
  std::string Identity() const;

  // Reads a file through, and names it if it is missing, damaged or shorter than `least_size`.
  absl::Status Verify(const std::string& file, int64_t least_size = 0) const;

 private:
  explicit FolderReader(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  ChecksumsByFile checksums_;
};

}  // namespace tensorops::cli
