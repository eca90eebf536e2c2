// The manifest: a file of entries that says what the folder held at one position of the log. It is
// replaced as a whole, off the path of any commit.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/entries.h"
#include "server/disk/folder.h"
#include "server/disk/options.h"

namespace tensorops::server {

// Writes `first` and the entries that `list` gives, syncs them, and puts them in the old manifest's
// place. Returns the size. After a failure, either manifest may be the one on disk.
absl::StatusOr<int64_t> WriteManifest(Folder& folder, const ManifestEntry& first,
                                      absl::FunctionRef<absl::Status(EntryVisitor)> list);

// The first entry of a manifest that has no log yet.
ManifestEntry FirstManifestEntry(const DiskTuning& tuning);

// For a folder that is not of this format yet. Refuses it if another program has a file there under
// a name that this format uses.
absl::Status CheckNoForeignFiles(const Folder& folder);

// Gives a folder that has no head an empty manifest, and then its head.
absl::Status InitializeFolder(Folder& folder, const DiskTuning& tuning);

}  // namespace tensorops::server
