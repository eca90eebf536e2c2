// Counts what refers to each data file, and collects the files that nothing refers to.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/disk/folder.h"

namespace tensorops::server {

// Files that may go once a manifest has been written without them.
struct Garbage {
  std::vector<std::pair<FileId, int64_t>> files;  // With their sizes.
  int64_t bytes = 0;
};

// Not thread-safe. File 0 is ignored.
class FileUses {
 public:
  enum User : uint8_t { kTensors, kSnapshots };

  void Use(FileId file, int64_t offset, int64_t size, User user);
  void Release(FileId file, int64_t size, User user);
  void SetSize(FileId file, int64_t size);

  bool IsUsedBy(FileId file, User user) const { return files_.at(file).used[user] > 0; }
  int64_t SizeOf(FileId file) const { return files_.at(file).size; }
  std::vector<FileId> InUse() const;
  int64_t bytes() const { return bytes_; }  // Garbage included.

  // The file that wastes the most, if those that hold several extents waste more than
  // `allowed_bytes` and a third of their size; or else 0. Rewriting could not free one that a
  // snapshot uses.
  FileId MostWasteful(int64_t allowed_bytes) const;

  const Garbage& garbage() const { return garbage_; }
  Garbage TakeGarbage();
  void AddGarbage(const Garbage& garbage);

 private:
  struct Uses {
    int64_t size = 0;
    int64_t used[2] = {};  // Bytes, by User.
  };

  absl::flat_hash_map<FileId, Uses> files_;
  Garbage garbage_;
  int64_t bytes_ = 0;
};

}  // namespace tensorops::server
