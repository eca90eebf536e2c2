#include "server/disk/manifest.h"

#include <random>
#include <utility>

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

absl::Status InitializeFolder(Folder& folder, const DiskTuning& tuning) {
  RETURN_IF_ERROR(folder.files().SyncFolder(folder.path() / ".."));
  RETURN_IF_ERROR(WriteManifest(folder, FirstManifestEntry(tuning), [](EntryVisitor) {
                    return absl::OkStatus();
                  }).status());
  return folder.CreateHead();
}

}  // namespace tensorops::server
