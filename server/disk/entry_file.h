// A file of entries, written once: the manifest, or a spill.
//
//   file:   block | block | ... | empty block
//   block:  size of its entries | checksum | whole entries
//
// Each checksum is seeded with the one before, and the first with the file's id, so a block that is
// lost, moved or from another file shows.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/disk/entries.h"
#include "server/disk/file_writer.h"

namespace tensorops::server {

class EntryFileWriter {
 public:
  // The manifest's `id` is 0.
  static absl::StatusOr<EntryFileWriter> Create(Folder& folder, const Path& path, FileId id);

  absl::Status Add(const Entry& entry);
  absl::Status Add(const LivePatch& patch);

  // Syncs the file, and returns its size. If this is not called or fails, the file is removed.
  absl::StatusOr<int64_t> Finish() &&;

 private:
  absl::Status WriteBlock();
  absl::Status WriteBlockIfFull();

  std::unique_ptr<FileWriter> writer_;
  std::string block_;
  uint64_t checksum_ = 0;
};

absl::Status ReadEntryFile(FileSystem& files, const Path& path, FileId id, EntryVisitor visit);

}  // namespace tensorops::server
