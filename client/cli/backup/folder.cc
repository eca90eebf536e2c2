#include "client/cli/backup/folder.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/exit.h"
#include "client/cli/progress.h"
#include "client/files/checksum.h"
#include "core/base/read_file.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

namespace fs = std::filesystem;

// A line for each other file. It is written last, so a backup that was cut off has none.
constexpr char kChecksumsFile[] = "checksums.txt";
constexpr char kAfterChecksum[] = "  ";

std::string FormatChecksums(const ChecksumsByFile& checksums) {
  std::string text;
  for (const auto& [file, checksum] : checksums) {
    absl::StrAppend(&text, checksum, kAfterChecksum, file, "\n");
  }
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FolderWriter>> FolderWriter::Create(const std::string& folder) {
  fs::path path = fs::weakly_canonical(fs::absolute(folder));
  if (!path.has_filename()) path = path.parent_path();
  if (fs::exists(path) && !(fs::is_directory(path) && fs::is_empty(path))) {
    return absl::AlreadyExistsError(folder + " exists already: give a new or empty folder");
  }
  fs::path existing = path;
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (fs::create_directories(path)) fs::permissions(path, fs::perms::owner_all);
  return std::unique_ptr<FolderWriter>(new FolderWriter(path, existing));
}

FolderWriter::~FolderWriter() {
  if (finished_) return;
  RemoveFiles();
  std::error_code ignored;
  if (path_ != existing_) fs::remove(path_, ignored);
}

absl::StatusOr<std::unique_ptr<files::OutputFile>> FolderWriter::NewFile(
    const std::string& name) const {
  return files::OutputFile::Create(path_ / name, {.checksum = true});
}

absl::Status FolderWriter::Commit(files::OutputFile& file) {
  checksums_[fs::path(file.path()).filename()] = file.checksum();
  return file.Commit();
}

absl::Status FolderWriter::Save(const std::string& name,
                                absl::Span<const absl::string_view> parts) {
  ASSIGN_OR_RETURN(const std::unique_ptr<files::OutputFile> file, NewFile(name));
  for (const absl::string_view part : parts) RETURN_IF_ERROR(file->Write(part));
  return Commit(*file);
}

void FolderWriter::RemoveFiles() {
  std::error_code ignored;
  for (const auto& [file, checksum] : checksums_) fs::remove(path_ / file, ignored);
  checksums_.clear();
}

absl::Status FolderWriter::Finish() {
  RETURN_IF_ERROR(Save(kChecksumsFile, {FormatChecksums(checksums_)}));
  // Each new folder's name is in the one above it.
  for (fs::path made = path_; made != existing_; made = made.parent_path()) {
    RETURN_IF_ERROR(files::SyncFolder(made.parent_path()));
  }
  finished_ = true;
  return absl::OkStatus();
}

absl::StatusOr<FolderReader> FolderReader::Open(const fs::path& folder) {
  const absl::StatusOr<std::string> text = ReadFile(folder / kChecksumsFile);
  if (!text.ok()) return WithContext(folder.string() + " is not a whole backup", text.status());
  FolderReader reader(folder);
  for (const absl::string_view line : absl::StrSplit(*text, '\n', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> words =
        absl::StrSplit(absl::StripAsciiWhitespace(line), kAfterChecksum);
    // A backup cannot name a file outside its folder.
    if (!words.second.contains('/')) reader.checksums_[words.second] = words.first;
  }
  return reader;
}

std::string FolderReader::Identity() const {
  files::Checksum checksum;
  checksum.Add(FormatChecksums(checksums_));
  return checksum.Text();
}

absl::Status FolderReader::Verify(const std::string& file, int64_t least_size) const {
  const std::string path = path_ / file;
  const std::string list = path_ / kChecksumsFile;
  const auto expected = checksums_.find(file);
  if (expected == checksums_.end()) {
    return InvalidArgument(list, " is damaged: it has no line for ", file);
  }
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) return absl::ErrnoToStatus(error.value(), path);
  if (size < least_size) {
    return InvalidArgument(path, ": it is cut short, to ", size, " of ", least_size, " bytes");
  }
  Progress progress("checking " + file);
  const auto on_progress = [&](int64_t done) {
    progress.Show(done, size);
    return CheckSignals();
  };
  ASSIGN_OR_RETURN(const std::string found, files::ChecksumOfFile(path, on_progress));
  if (found == expected->second) return absl::OkStatus();
  return InvalidArgument(path, " is damaged: it does not match its checksum in ", list);
}

}  // namespace tensorops::cli
