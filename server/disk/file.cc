#include "server/disk/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/base/status.h"

namespace tensorops::server {

namespace {

// Linux caches a large write in large units, and a later small write then costs a whole unit.
constexpr size_t kMostWriteBytes = 128 << 10;

}  // namespace

absl::Status FileError(int error_number, absl::string_view action, const Path& path) {
  const std::string message = absl::StrCat("cannot ", action, " ", path.string(), ": ",
                                           std::generic_category().message(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG) {
    return absl::ResourceExhaustedError(absl::StrCat("the disk is full: ", message));
  }
  return error_number == ENOENT ? absl::NotFoundError(message) : absl::UnavailableError(message);
}

absl::Status Damaged(const Path& path, absl::string_view fault) {
  return absl::DataLossError(absl::StrCat(path.string(), " is damaged: ", fault));
}

absl::StatusOr<File> File::Open(const Path& path, int flags) {
  File file;
  file.path_ = path;
  file.descriptor_ = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file.descriptor_ < 0) return FileError(errno, "open", path);
  return file;
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<int64_t> File::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) return FileError(errno, "measure", path_);
  return status.st_size;
}

absl::Status File::Read(int64_t offset, absl::Span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError(errno, "read", path_);
    if (count == 0) break;
    bytes.remove_prefix(count);
    offset += count;
  }
  std::ranges::fill(bytes, std::byte{0});
  return absl::OkStatus();
}

absl::Status File::Write(int64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), std::min(bytes.size(), kMostWriteBytes), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError(errno, "write", path_);
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : FileError(errno, "sync", path_);
}

absl::Status File::Allocate(int64_t size) const {
  const int error = posix_fallocate(descriptor_, 0, size);
  return error == 0 ? absl::OkStatus() : FileError(error, "extend", path_);
}

absl::StatusOr<bool> File::TryLock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return FileError(errno, "lock", path_);
}

absl::Status SyncFolder(const Path& folder) {
  ASSIGN_OR_RETURN(const File file, File::Open(folder, O_RDONLY | O_DIRECTORY));
  return file.Sync();
}

}  // namespace tensorops::server
