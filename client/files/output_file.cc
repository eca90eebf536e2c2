#include "client/files/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "client/cpp/retry.h"
#include "core/tensor/status.h"

namespace tensorops::files {

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  std::unique_ptr<OutputFile> output(new OutputFile(path));
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) return InvalidArgument(path, " is a folder, not a file");
  if (path == "-" || path == "/dev/stdout") {
    output->file_ = fdopen(dup(STDOUT_FILENO), "wb");
  } else if (exists && !S_ISREG(old.st_mode)) {
    output->file_ = std::fopen(path.c_str(), "wbe");
  } else {
    std::error_code error;
    output->target_ = std::filesystem::weakly_canonical(path, error);
    if (error) return absl::ErrnoToStatus(error.value(), path);
    output->temporary_ = std::filesystem::path(output->target_)
                             .replace_filename(".tensorops-" + client::NewRequestId());
    output->file_ = std::fopen(output->temporary_.c_str(), "wbxe");
  }
  RETURN_IF_ERROR(output->Check(output->file_ != nullptr));
  if (exists && !output->temporary_.empty()) {
    RETURN_IF_ERROR(output->Check(fchmod(fileno(output->file_), old.st_mode & 0777) == 0));
  }
  return output;
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status OutputFile::Check(bool succeeded) const {
  const int error = errno;
  return succeeded ? absl::OkStatus() : absl::ErrnoToStatus(error, "cannot write " + path_);
}

absl::Status OutputFile::Write(absl::string_view bytes) {
  written_ = true;
  return Check(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

absl::Status OutputFile::Restart() {
  if (!std::exchange(written_, false)) return absl::OkStatus();
  if (temporary_.empty())
    return absl::AbortedError("the transfer broke off, and " + path_ + " cannot be rewound");
  return Check(std::fseek(file_, 0, SEEK_SET) == 0 && ftruncate(fileno(file_), 0) == 0);
}

absl::Status OutputFile::Sync() {
  return Check(std::fflush(file_) == 0 && fsync(fileno(file_)) == 0);
}

absl::Status OutputFile::Commit() {
  RETURN_IF_ERROR(Check(std::fclose(std::exchange(file_, nullptr)) == 0));
  if (temporary_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Check(std::rename(temporary_.c_str(), target_.c_str()) == 0));
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace tensorops::files
