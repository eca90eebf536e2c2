#include "server/disk/folder.h"

#include <fcntl.h>

#include <array>
#include <bit>
#include <system_error>

#include "absl/strings/numbers.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr int64_t kReserveBytes = 1 << 20;
constexpr char kReserveName[] = "reserve";
constexpr char kExtension[] = ".bin";

// Every format starts with `magic` and `format`.
struct Head {
  std::array<char, 8> magic = {'t', 'e', 'n', 's', 'o', 'r', 'o', 'p'};
  uint64_t format = Folder::kFormat;
  uint64_t commits = 0;
  uint64_t checksum = 0;

  uint64_t Checksum() const {
    return Hash(BytesOf(absl::MakeSpan(this, 1)).first(offsetof(Head, checksum)));
  }
};

absl::Status WriteHead(const File& file, uint64_t commits) {
  Head head{.commits = commits};
  head.checksum = head.Checksum();
  return file.Write(0, BytesOf(absl::MakeSpan(&head, 1)));
}

// A folder that already holds something keeps its mode.
absl::Status MakePrivateFolder(const Path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  if (error) return FileError(error.value(), "create", path);
  if (fs::is_empty(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  return created ? SyncFolder(path / "..") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Folder> Folder::Open(const Path& path) {
  Folder folder;
  folder.path_ = path;
  RETURN_IF_ERROR(MakePrivateFolder(path));
  ASSIGN_OR_RETURN(folder.lock_, File::Open(path, O_RDONLY | O_DIRECTORY));
  ASSIGN_OR_RETURN(const bool locked, folder.lock_.TryLock());
  if (!locked) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is in use by another server; give each server its own --data-dir"));
  }
  RETURN_IF_ERROR(folder.ReadHead());
  return folder;
}

absl::Status Folder::ReadHead() {
  const absl::StatusOr<File> file = File::Open(head_path(), O_RDONLY);
  if (absl::IsNotFound(file.status())) {
    // The head is made before the folder of tensors is.
    std::error_code error;
    return fs::exists(files_path(), error) ? Damaged(head_path(), "it is missing")
                                           : absl::OkStatus();
  }
  RETURN_IF_ERROR(file.status());
  Head head;
  RETURN_IF_ERROR(file->Read(0, {reinterpret_cast<std::byte*>(&head), sizeof(head)}));
  if (head.magic != Head().magic) return Damaged(head_path(), "it is not a tensorops file");
  if (head.format > kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat(head_path().string(), " has format ", head.format, ", which is newer than ",
                     "this server's format ", kFormat, "; open it with a newer tensorops-server"));
  }
  if (head.checksum != head.Checksum()) return Damaged(head_path(), "its checksum is wrong");
  has_head_ = true;
  least_commits_ = head.commits;
  return absl::OkStatus();
}

absl::Status Folder::CreateHead() const {
  ASSIGN_OR_RETURN(const File file, File::Open(path_ / "head.new", O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(WriteHead(file, 0));
  RETURN_IF_ERROR(file.Sync());
  std::error_code error;
  fs::rename(file.path(), head_path(), error);
  return error ? FileError(error.value(), "create", head_path()) : SyncFolder(path_);
}

absl::Status Folder::Prepare(const FileIds& in_use) {
  if (!has_head_) RETURN_IF_ERROR(CreateHead());
  has_head_ = true;
  ASSIGN_OR_RETURN(head_, File::Open(head_path(), O_WRONLY));
  RETURN_IF_ERROR(MakePrivateFolder(files_path()));
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(files_path(), error)) {
    FileId file = 0;
    if (absl::SimpleAtoi(entry.path().stem().string(), &file) && !in_use.contains(file)) {
      Remove(file);
    }
  }
  if (error) return FileError(error.value(), "list", files_path());
  HoldReserve();
  return absl::OkStatus();
}

Path Folder::PathOf(FileId file) const { return files_path() / absl::StrCat(file, kExtension); }

absl::Status Folder::RecordCommits(uint64_t commits) const { return WriteHead(head_, commits); }

void Folder::Remove(FileId file) const {
  std::error_code ignored;  // The next start removes what is left.
  fs::remove(PathOf(file), ignored);
}

bool Folder::HoldReserve() const {
  const absl::StatusOr<File> file = File::Open(path_ / kReserveName, O_WRONLY | O_CREAT);
  return file.ok() && file->Allocate(kReserveBytes).ok();
}

void Folder::ReleaseReserve() const {
  std::error_code ignored;
  fs::remove(path_ / kReserveName, ignored);
}

}  // namespace tensorops::server
