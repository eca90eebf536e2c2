#include "server/format1/migration.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "server/base/log.h"
#include "server/disk/extent_file.h"
#include "server/disk/manifest.h"
#include "server/format1/reader.h"

namespace tensorops::server::format1 {
namespace {

absl::Status RemoveDataFiles(const Folder& folder, const Path& from) {
  ASSIGN_OR_RETURN(const std::vector<FileId> numbers, folder.ListNumbers(from));
  for (const FileId file : numbers)
    RETURN_IF_ERROR(folder.files().Remove(from / folder.DataPath(file).filename()));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Entry>> WriteTensors(Folder& folder,
                                                const std::vector<RecoveredTensor>& tensors,
                                                int64_t extent_bytes) {
  std::vector<Entry> entries;
  std::vector<Bytes> parts;
  std::vector<std::pair<TensorId, int64_t>> places;
  for (const RecoveredTensor& recovered : tensors) {
    entries.emplace_back(recovered.entry);
    const Bytes content = recovered.tensor.span<const std::byte>();
    for (int64_t index = 0; index * extent_bytes < std::ssize(content); ++index) {
      parts.push_back(content.subspan(index * extent_bytes, extent_bytes));
      places.emplace_back(recovered.entry.id, index);
    }
  }
  ASSIGN_OR_RETURN(std::vector<ExtentEntry> extents, WritePacked(folder, extent_bytes, parts));
  for (auto [extent, place] : std::views::zip(extents, places)) {
    std::tie(extent.tensor, extent.index) = place;
    entries.emplace_back(extent);
  }
  RETURN_IF_ERROR(folder.files().SyncFolder(folder.data_path()));
  return entries;
}

absl::Status WriteNewFiles(Folder& folder, const Tables& tables,
                           const std::vector<RecoveredTensor>& tensors, const DiskTuning& tuning) {
  RETURN_IF_ERROR(folder.MakeAndSyncFolders());
  RETURN_IF_ERROR(RemoveDataFiles(folder, folder.data_path()));  // Of an earlier try.
  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   WriteTensors(folder, tensors, tuning.extent_bytes));
  return WriteManifest(folder, FirstManifestEntry(tuning),
                       [&](EntryVisitor visit) {
                         RETURN_IF_ERROR(visit(CeilingEntry{tables.version_ceiling()}));
                         for (const Entry& entry : entries) RETURN_IF_ERROR(visit(entry));
                         return tables.ForEachRequest(
                             [&](const RequestEntry& request) { return visit(request); });
                       })
      .status();
}

}  // namespace

absl::Status Migrate(Folder& folder, const DiskTuning& tuning, const Context& context) {
  RETURN_IF_ERROR(CheckNoForeignFiles(folder));
  Log(LogLevel::kInfo, "upgrading the data folder from format 1");
  {
    ASSIGN_OR_RETURN(const Tables tables, Tables::Open(folder));
    ASSIGN_OR_RETURN(const std::vector<RecoveredTensor> tensors,
                     ReadTensors(folder, tables, context));
    if (const absl::Status status = WriteNewFiles(folder, tables, tensors, tuning); !status.ok()) {
      RemoveDataFiles(folder, folder.data_path()).IgnoreError();
      return WithContext(
          "upgrading the folder, which is unchanged, needs as much free space as its tensors take",
          status);
    }
  }
  return folder.CreateHead();
}

absl::Status RemoveOldFiles(const Folder& folder) {
  FileSystem& files = folder.files();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(folder.path()));
  if (!std::ranges::contains(names, "journal.db")) return absl::OkStatus();
  const Path tensors = folder.path() / "tensors";
  RETURN_IF_ERROR(RemoveDataFiles(folder, tensors));
  ASSIGN_OR_RETURN(const std::vector<std::string> others, files.List(tensors));
  if (others.empty()) RETURN_IF_ERROR(files.Remove(tensors));
  RETURN_IF_ERROR(files.Remove(folder.path() / "journal.db-wal"));
  // The database goes last, since it shows that the rest are the server's.
  RETURN_IF_ERROR(files.SyncFolder(folder.path()));
  return files.Remove(folder.path() / "journal.db");
}

}  // namespace tensorops::server::format1
