// A file that appears whole or not at all.
#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tensorops::files {

// Bytes go to a temporary file beside the target, which is removed unless Commit renames it. A
// pipe, a device or "-", for standard output, is written directly.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }

  absl::Status Write(absl::string_view bytes);

  // Discards what has been written.
  absl::Status Restart();

  // Waits until the bytes are on disk.
  absl::Status Sync();

  absl::Status Commit();

 private:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  absl::Status Check(bool succeeded) const;

  std::string path_;
  std::string target_;     // With symbolic links followed.
  std::string temporary_;  // Empty if the target is written directly.
  FILE* file_ = nullptr;
  bool written_ = false;
};

}  // namespace tensorops::files
