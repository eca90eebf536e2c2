#include "server/disk/file_system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

absl::Status CheckCall(int result, absl::string_view action, const Path& path) {
  return result < 0 ? FileError(errno, action, path) : absl::OkStatus();
}

class Descriptor {
 public:
  Descriptor(const Path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

class SystemFile final : public File {
 public:
  SystemFile(Path path, Descriptor cached, int access)
      : path_(std::move(path)), cached_(std::move(cached)), direct_(path_, access | O_DIRECT) {}

  const Path& path() const override { return path_; }

  absl::StatusOr<int64_t> Size() override {
    struct stat status{};
    RETURN_IF_ERROR(CheckCall(fstat(cached_.number(), &status), "measure", path_));
    return status.st_size;
  }

  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) override {
    RETURN_IF_ERROR(Transfer(pread, "read", offset, bytes));
    std::ranges::fill(bytes, std::byte{0});
    return absl::OkStatus();
  }

  absl::Status Write(int64_t offset, Bytes bytes) override {
    RETURN_IF_ERROR(Transfer(pwrite, "write", offset, bytes));
    return bytes.empty() ? absl::OkStatus() : FileError(EIO, "write", path_);
  }

  absl::Status Allocate(int64_t size) override {
    const int error = posix_fallocate(cached_.number(), 0, size);
    return error == 0 ? absl::OkStatus() : FileError(error, "extend", path_);
  }

  absl::Status Truncate(int64_t size) override {
    return CheckCall(ftruncate(cached_.number(), size), "truncate", path_);
  }

  absl::Status Sync() override { return CheckCall(fdatasync(cached_.number()), "sync", path_); }

 private:
  // Leaves in `bytes` what lies past the end of the file.
  template <typename Call, typename Span>
  absl::Status Transfer(Call call, absl::string_view action, int64_t offset, Span& bytes) const {
    bool may_bypass = direct_.number() >= 0;
    while (!bytes.empty()) {
      const bool bypass =
          may_bypass &&
          (std::bit_cast<intptr_t>(bytes.data()) | offset | std::ssize(bytes)) % kDiskBlockBytes ==
              0;
      const ssize_t count =
          call((bypass ? direct_ : cached_).number(), bytes.data(), bytes.size(), offset);
      if (count == 0) break;
      if (count > 0) {
        bytes.remove_prefix(count);
        offset += count;
      } else if (bypass && errno == EINVAL) {
        may_bypass = false;  // The device needs larger blocks.
      } else if (errno != EINTR) {
        return FileError(errno, action, path_);
      }
    }
    return absl::OkStatus();
  }

  const Path path_;
  const Descriptor cached_;
  const Descriptor direct_;  // Not open if the file system refuses O_DIRECT.
};

class SystemFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const Path& path, Mode mode) override {
    const int access = mode == Mode::kRead ? O_RDONLY : O_RDWR;
    Descriptor cached(path, access | (mode == Mode::kCreate ? O_CREAT | O_TRUNC : 0));
    RETURN_IF_ERROR(CheckCall(cached.number(), "open", path));
    return std::make_unique<SystemFile>(path, std::move(cached), access);
  }

  absl::Status Rename(const Path& from, const Path& to) override {
    return CheckCall(rename(from.c_str(), to.c_str()), "rename", from);
  }

  absl::Status Remove(const Path& path) override {
    std::error_code error;
    std::filesystem::remove(path, error);
    return Check(error, "remove", path);
  }

  absl::Status MakeFolder(const Path& path) override {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    RETURN_IF_ERROR(Check(error, "create", path));
    if (std::filesystem::is_empty(path, error)) {
      std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
    }
    return absl::OkStatus();
  }

  absl::Status SyncFolder(const Path& path) override {
    const Descriptor folder(path, O_RDONLY | O_DIRECTORY);
    RETURN_IF_ERROR(CheckCall(folder.number(), "open", path));
    return CheckCall(fsync(folder.number()), "sync", path);
  }

  absl::StatusOr<std::vector<std::string>> List(const Path& path) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error != std::errc::no_such_file_or_directory) RETURN_IF_ERROR(Check(error, "list", path));
    return names;
  }

  absl::StatusOr<int64_t> FreeBytes(const Path& path) override {
    std::error_code error;
    const auto available = static_cast<int64_t>(std::filesystem::space(path, error).available);
    RETURN_IF_ERROR(Check(error, "measure", path));
    return available;
  }

  absl::StatusOr<std::shared_ptr<void>> TryLock(const Path& path) override {
    auto folder = std::make_shared<Descriptor>(path, O_RDONLY | O_DIRECTORY);
    RETURN_IF_ERROR(CheckCall(folder->number(), "open", path));
    if (flock(folder->number(), LOCK_EX | LOCK_NB) == 0) return folder;
    if (errno == EWOULDBLOCK) return nullptr;
    return FileError(errno, "lock", path);
  }

 private:
  static absl::Status Check(std::error_code error, absl::string_view action, const Path& path) {
    return error ? FileError(error.value(), action, path) : absl::OkStatus();
  }
};

}  // namespace

absl::Status FileError(int error_number, absl::string_view action, const Path& path) {
  const std::string message = absl::StrCat("cannot ", action, " ", path.string(), ": ",
                                           std::generic_category().message(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG) {
    return WithCause(Cause::kDiskFull,
                     absl::ResourceExhaustedError(absl::StrCat("the disk is full: ", message)));
  }
  return WithCause(Cause::kStorageFailure, error_number == ENOENT
                                               ? absl::NotFoundError(message)
                                               : absl::UnavailableError(message));
}

absl::Status Damaged(const Path& path, absl::string_view fault) {
  return absl::DataLossError(absl::StrCat(path.string(), " is damaged: ", fault));
}

FileSystem& SystemFiles() {
  static SystemFileSystem files;
  return files;
}

absl::StatusOr<std::unique_ptr<File>> OpenNeeded(FileSystem& files, const Path& path) {
  absl::StatusOr<std::unique_ptr<File>> file = files.Open(path, FileSystem::Mode::kRead);
  if (absl::IsNotFound(file.status())) return Damaged(path, "it is missing");
  return file;
}

}  // namespace tensorops::server
