// A backup's manifest.json, which docs/backups.md describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/program/stored.h"

namespace tensorops::cli {

inline constexpr char kManifestFile[] = "manifest.json";

// Where a tensor's bytes lie in a backup or, in an incremental one, its changes.
struct Location {
  std::string file;
  int64_t offset = 0;
  int64_t size = 0;
};

struct ManifestEntry {
  Listing tensor;
  Location location;
};

// The backup that an incremental one builds on.
struct BaseBackup {
  std::string folder;  // Relative to the incremental one's.
  std::string identity;
};

struct Manifest {
  std::optional<BaseBackup> since;
  // An incremental backup lists only the tensors that are new or have changed.
  std::vector<ManifestEntry> entries;
  Names removed;  // Those that only its base has.
};

// The file that holds a full backup's tensor alone. It is numbered, so that no name becomes a path.
std::string NpyFileName(size_t entry);

std::string FormatManifest(const Manifest& manifest);

// Reads formats 1 and 2.
absl::StatusOr<Manifest> ParseManifest(const std::string& text);

}  // namespace tensorops::cli
