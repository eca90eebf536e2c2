// Writes a new file from its start to its end, in large aligned pieces.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/disk/aligned_buffer.h"
#include "server/disk/folder.h"

namespace tensorops::server {

// Unless Keep is called, the file is removed with its writer.
class FileWriter {
 public:
  static constexpr int64_t kBufferBytes = 1 << 20;

  // Only a few writers exist at a time, since their buffers lie outside the memory limit. This
  // waits for its turn, so the caller must not have another.
  static absl::StatusOr<std::unique_ptr<FileWriter>> Create(Folder& folder, const Path& path,
                                                            bool is_large = false);
  ~FileWriter();

  int64_t size() const { return flushed_ + used_; }

  // Returns space for the next `bytes`, which are at most kBufferBytes. Advance then takes as many
  // of them as the caller has filled.
  absl::StatusOr<std::byte*> Next(int64_t bytes);
  void Advance(int64_t bytes) { used_ += bytes; }

  absl::Status Append(Bytes bytes);

  // Pads the file with zeros to whole disk blocks, and syncs it. Its folder needs a sync as well.
  absl::Status Finish();

  void Keep() { kept_ = true; }

 private:
  FileWriter(Folder& folder, Path path);

  absl::Status FlushWholeBlocks();

  Folder& folder_;
  const Path path_;
  std::unique_ptr<File> file_;
  const AlignedBuffer buffer_{kBufferBytes + kDiskBlockBytes};
  int64_t flushed_ = 0;
  int64_t used_ = 0;
  bool kept_ = false;
};

}  // namespace tensorops::server
