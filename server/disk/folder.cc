#include "server/disk/folder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <string>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "server/base/log.h"

namespace tensorops::server {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr size_t kMostSpares = 32;

// Every format starts with `magic` and `format`.
struct Head {
  std::array<char, 8> magic = {'t', 'e', 'n', 's', 'o', 'r', 'o', 'p'};
  uint64_t format = Folder::kFormat;
  uint64_t least_synced = 0;
  uint64_t checksum = 0;

  uint64_t Checksum() const {
    return Hash(BytesOf(absl::MakeSpan(this, 1)).first(offsetof(Head, checksum)));
  }
};

absl::Status WriteHead(File& file, uint64_t least_synced) {
  Head head{.least_synced = least_synced};
  head.checksum = head.Checksum();
  return file.Write(0, BytesOf(absl::MakeSpan(&head, 1)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Folder>> Folder::Open(const Path& path, FileSystem& files) {
  std::unique_ptr<Folder> folder(new Folder(path, files));
  ASSIGN_OR_RETURN(folder->lock_, files.TryLock(path));
  if (folder->lock_ == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is in use by another server; give each server its own --data-dir"));
  }
  RETURN_IF_ERROR(folder->ReadHead());
  return folder;
}

absl::Status Folder::ReadHead() {
  const auto file = files_.Open(head_path(), FileSystem::Mode::kRead);
  if (absl::IsNotFound(file.status())) {
    // The head is made before these folders are. Format 1 has "tensors".
    ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(path_));
    for (const char* name : {"log", "data", "tensors"}) {
      if (!std::ranges::contains(names, name)) continue;
      return Damaged(
          head_path(),
          absl::StrCat(
              "it is missing. If ", name,
              "/ beside it is another program's, give the server a --data-dir of its own"));
    }
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(file.status());
  Head head;
  RETURN_IF_ERROR((*file)->Read(0, {reinterpret_cast<std::byte*>(&head), sizeof(head)}));
  if (head.magic != Head().magic) return Damaged(head_path(), "it is not a tensorops file");
  if (head.format > kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat(head_path().string(), " has format ", head.format, ", which is newer than ",
                     "this server's format ", kFormat, "; open it with a newer tensorops-server"));
  }
  if (head.checksum != head.Checksum() || head.format == kNoFormat) {
    return Damaged(head_path(), "its checksum is wrong");
  }
  format_ = head.format;
  least_synced_ = head.least_synced;
  return absl::OkStatus();
}

Path Folder::SegmentPath(uint64_t number) const {
  return log_path() / absl::StrCat(number, ".log");
}

Path Folder::DataPath(FileId file) const { return data_path() / absl::StrCat(file, ".bin"); }

absl::StatusOr<std::vector<uint64_t>> Folder::ListNumbers(const Path& folder) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(folder));
  std::vector<uint64_t> numbers;
  for (const std::string& name : names) {
    uint64_t number = 0;
    if (!absl::SimpleAtoi(Path(name).stem().string(), &number)) continue;
    const Path ours = folder == log_path() ? SegmentPath(number) : DataPath(number);
    if (name == ours.filename()) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

absl::Status Folder::CreateHead() {
  ASSIGN_OR_RETURN(const auto file, files_.Open(path_ / "head.new", FileSystem::Mode::kCreate));
  RETURN_IF_ERROR(WriteHead(*file, 0));
  RETURN_IF_ERROR(file->Sync());
  RETURN_IF_ERROR(files_.Rename(file->path(), head_path()));
  format_ = kFormat;
  least_synced_ = 0;
  return files_.SyncFolder(path_);
}

absl::Status Folder::MakeAndSyncFolders() {
  // The head must be durable before the folders whose presence shows that there was one.
  RETURN_IF_ERROR(files_.SyncFolder(path_));
  for (const Path& folder : {log_path(), data_path()}) {
    RETURN_IF_ERROR(files_.MakeFolder(folder));
    RETURN_IF_ERROR(files_.SyncFolder(folder));
  }
  return files_.SyncFolder(path_);
}

absl::Status Folder::RecordSynced(uint64_t position) {
  if (head_ == nullptr) {
    ASSIGN_OR_RETURN(head_, files_.Open(head_path(), FileSystem::Mode::kWrite));
  }
  return WriteHead(*head_, position);
}

absl::Status Folder::ResetSynced(uint64_t position) {
  RETURN_IF_ERROR(RecordSynced(position));
  return head_->Sync();
}

void Folder::Discard(const Path& path) const {
  if (const absl::Status status = files_.Remove(path); !status.ok()) {
    Log(LogLevel::kWarning, "a file stays until the next start", {{"error", status.message()}});
  }
}

void Folder::KeepSpare(FileId file, int64_t size) {
  {
    const absl::MutexLock lock(&spares_mutex_);
    if (spares_.size() < kMostSpares) return spares_.push_back({file, size});
  }
  Discard(DataPath(file));
}

FileId Folder::TakeSpare() {
  const absl::MutexLock lock(&spares_mutex_);
  if (spares_.empty()) return 0;
  const FileId file = spares_.back().first;
  spares_.pop_back();
  return file;
}

absl::StatusOr<std::unique_ptr<File>> Folder::CreateFile(const Path& path, bool is_large) {
  const FileId spare = is_large ? TakeSpare() : 0;
  if (spare == 0) return files_.Open(path, FileSystem::Mode::kCreate);
  RETURN_IF_ERROR(files_.Rename(DataPath(spare), path));
  return files_.Open(path, FileSystem::Mode::kWrite);
}

void Folder::RemoveSpares() {
  while (const FileId spare = TakeSpare()) Discard(DataPath(spare));
}

int64_t Folder::spare_bytes() const {
  const absl::MutexLock lock(&spares_mutex_);
  return std::ranges::fold_left(spares_ | std::views::values, int64_t{0}, std::plus());
}

}  // namespace tensorops::server
