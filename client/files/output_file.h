// A file that appears whole or not at all.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/files/checksum.h"

namespace tensorops::files {

struct OutputOptions {
  bool checksum = false;
};

// Whether the path is "-", or another name for what standard output is.
bool IsStandardOutput(const std::string& path);

// Makes the names in a folder outlast a power cut.
absl::Status SyncFolder(const std::string& folder);

// Bytes go to a temporary file beside the target, which is removed unless Commit renames it. A
// pipe, a device or "-", for standard output, is written directly.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path,
                                                            const OutputOptions& options = {});

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }

  // Discards what has been written, and sets aside room for `size` bytes.
  absl::Status Start(int64_t size);

  absl::Status Write(absl::string_view bytes);

  // Returns once the file, unless it is written directly, is on disk under its name.
  absl::Status Commit();

  // Of what has been written, if the options asked for it.
  std::string checksum() const { return checksum_ ? checksum_->Text() : ""; }

 private:
  OutputFile(std::string path, const OutputOptions& options);

  absl::Status Check(bool succeeded) const;

  std::string path_;
  std::string target_;     // With symbolic links followed.
  std::string temporary_;  // Empty if the target is written directly.
  FILE* file_ = nullptr;
  bool written_ = false;
  std::optional<Checksum> checksum_;
};

}  // namespace tensorops::files
