#include "client/files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "core/base/status.h"

namespace tensorops::files {

bool IsStandardOutput(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return true;
  struct stat named{};
  struct stat out{};
  // Two writers to /dev/null spoil nothing.
  return stat(path.c_str(), &named) == 0 && !S_ISCHR(named.st_mode) &&
         fstat(STDOUT_FILENO, &out) == 0 && named.st_dev == out.st_dev &&
         named.st_ino == out.st_ino;
}

absl::Status SyncFolder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup closer = [descriptor] {
    if (descriptor >= 0) close(descriptor);
  };
  if (descriptor >= 0 && fsync(descriptor) == 0) return absl::OkStatus();
  // A folder that may only be written to cannot be synced, nor can any on some file systems.
  const int error = errno;
  if (error == EACCES || error == EINVAL) return absl::OkStatus();
  return absl::ErrnoToStatus(error, "cannot sync " + folder);
}

OutputFile::OutputFile(std::string path, const OutputOptions& options) : path_(std::move(path)) {
  if (options.checksum) checksum_.emplace();
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                               const OutputOptions& options) {
  std::unique_ptr<OutputFile> output(new OutputFile(path, options));
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) return InvalidArgument(path, " is a folder, not a file");
  if (IsStandardOutput(path)) {
    output->file_ = fdopen(dup(STDOUT_FILENO), "wb");
  } else if (exists && !S_ISREG(old.st_mode)) {
    output->file_ = std::fopen(path.c_str(), "wbe");
  } else {
    std::error_code error;
    output->target_ = std::filesystem::weakly_canonical(path, error);
    if (error) return absl::ErrnoToStatus(error.value(), path);
    output->temporary_ =
        std::filesystem::path(output->target_)
            .replace_filename(
                absl::StrCat(".tensorops-", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()))));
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
  if (checksum_) checksum_->Add(bytes);
  return Check(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

absl::Status OutputFile::Start(int64_t size) {
  if (std::exchange(written_, false)) {
    if (temporary_.empty()) {
      return absl::AbortedError("the transfer broke off, and " + path_ + " cannot be rewound");
    }
    RETURN_IF_ERROR(Check(std::fseek(file_, 0, SEEK_SET) == 0 && ftruncate(fileno(file_), 0) == 0));
    if (checksum_) checksum_.emplace();
  }
  // This speeds up the writes, and is only a hint.
  if (!temporary_.empty()) fallocate(fileno(file_), FALLOC_FL_KEEP_SIZE, 0, size);
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  if (!temporary_.empty()) {
    RETURN_IF_ERROR(Check(std::fflush(file_) == 0 && fsync(fileno(file_)) == 0));
  }
  RETURN_IF_ERROR(Check(std::fclose(std::exchange(file_, nullptr)) == 0));
  if (temporary_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Check(std::rename(temporary_.c_str(), target_.c_str()) == 0));
  temporary_.clear();
  return SyncFolder(std::filesystem::absolute(target_).parent_path());
}

}  // namespace tensorops::files
