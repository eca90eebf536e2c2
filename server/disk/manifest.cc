#include "server/disk/manifest.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "server/disk/entry_file.h"

namespace tensorops::server {

absl::StatusOr<int64_t> WriteManifest(Folder& folder, const ManifestEntry& first,
                                      absl::FunctionRef<absl::Status(EntryVisitor)> list) {
  const Path path = Path(folder.manifest_path()).replace_extension(".new");
  ASSIGN_OR_RETURN(EntryFileWriter file, EntryFileWriter::Create(folder, path, 0));
  RETURN_IF_ERROR(file.Add(first));
  RETURN_IF_ERROR(list([&](const Entry& entry) { return file.Add(entry); }));
  ASSIGN_OR_RETURN(const int64_t size, std::move(file).Finish());
  RETURN_IF_ERROR(folder.files().Rename(path, folder.manifest_path()));
  RETURN_IF_ERROR(folder.files().SyncFolder(folder.path()));
  return size;
}

ManifestEntry FirstManifestEntry(const DiskTuning& tuning) {
  // The log starts past the position that extents written before it are given.
  constexpr Position kFirstPosition = 8;
  std::random_device random;
  return {.salt = std::uniform_int_distribution<uint64_t>()(random),
          .extent_bytes = tuning.extent_bytes,
          .position = kFirstPosition,
          .replay_from = kFirstPosition};
}

absl::Status CheckNoForeignFiles(const Folder& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.files().List(folder.path()));
  ASSIGN_OR_RETURN(const std::vector<uint64_t> segments, folder.ListNumbers(folder.log_path()));
  ASSIGN_OR_RETURN(const std::vector<FileId> data, folder.ListNumbers(folder.data_path()));
  const auto has = [&](const Path& path) {
    return std::ranges::contains(names, path.filename().string());
  };
  const auto refuse = [](const Path& path) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not the server's, which needs that name; move it elsewhere"));
  };
  // An earlier try may have left a whole manifest, and data files beside an empty folder for the
  // log.
  if (!segments.empty()) return refuse(folder.SegmentPath(segments.front()));
  if (!data.empty() && !has(folder.log_path())) return refuse(folder.DataPath(data.front()));
  if (!has(folder.manifest_path())) return absl::OkStatus();
  const absl::Status read = ReadEntryFile(folder.files(), folder.manifest_path(), 0,
                                          [](const Entry&) { return absl::OkStatus(); });
  return absl::IsDataLoss(read) ? refuse(folder.manifest_path()) : read;
}

absl::Status InitializeFolder(Folder& folder, const DiskTuning& tuning) {
  RETURN_IF_ERROR(CheckNoForeignFiles(folder));
  RETURN_IF_ERROR(folder.files().SyncFolder(folder.path() / ".."));
  RETURN_IF_ERROR(WriteManifest(folder, FirstManifestEntry(tuning), [](EntryVisitor) {
                    return absl::OkStatus();
                  }).status());
  return folder.CreateHead();
}

}  // namespace tensorops::server
