// A backup, with the earlier ones that it builds on, read as the tensors that it stands for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/cli/backup/changes.h"
#include "client/cli/backup/folder.h"
#include "client/cli/backup/manifest.h"

namespace tensorops::cli {

class BackupChain {
 public:
  // Reads only the manifests. It names a backup that is missing, or is not the one expected.
  static absl::StatusOr<std::unique_ptr<BackupChain>> Open(const std::filesystem::path& folder);

  const FolderReader& newest() const { return folders_.front(); }

  // In the order of their names.
  std::vector<Listing> List() const;
  // Null if there is no such tensor.
  const Listing* Find(const Name& name) const;

  // Forgets the tensors whose names do not start with `prefix`.
  void KeepOnly(const Name& prefix);

  // Checks every file that the tensors need against its checksum.
  absl::Status Verify() const;

  // Fills `bytes` from a tensor's row-major bytes, starting at `offset`. What lies past its end is
  // zeros, as is all of a tensor that is not there. Threads may call it at once.
  absl::Status Read(const Name& name, int64_t offset, absl::Span<std::byte> bytes);

 private:
  // What one backup holds of a tensor.
  struct Layer {
    size_t folder;
    Location location;
    int64_t tensor_bytes;
    ChangeReader changes;
  };
  struct LayeredTensor {
    Listing listing;
    std::vector<Layer> layers;  // The oldest first.
  };
  struct OpenFile {
    std::ifstream stream;
    int64_t position = 0;
  };

  BackupChain() = default;

  void AddLayers(size_t folder, Manifest manifest);
  absl::Status ReadLayer(const Layer& layer, int64_t position, absl::Span<std::byte> bytes);

  std::vector<FolderReader> folders_;  // The newest first, and the full backup last.
  std::map<Name, LayeredTensor> tensors_;
  absl::Mutex mutex_;  // Guards `open_files_`, and each layer's `changes`.
  std::map<std::pair<size_t, std::string>, OpenFile> open_files_;
};

}  // namespace tensorops::cli
