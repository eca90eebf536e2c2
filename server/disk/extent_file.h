// A tensor is stored in extents: equal parts of its bytes, each rewritten as a whole. A file holds
// one large extent, or several small ones.
//
//   extent:  block | block | ... | a checksum for each block
//
// A block is 64 KiB, except the last. One of zeros has the checksum 0, and is left out. So a block
// can be found, read and checked with the table alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/arithmetic.h"
#include "server/disk/entries.h"
#include "server/disk/file_writer.h"

namespace tensorops::server {

// The bytes of a tensor of `tensor_bytes` that its extent `index` holds.
inline Range ExtentRange(int64_t index, int64_t extent_bytes, int64_t tensor_bytes) {
  const int64_t begin = std::min(index * extent_bytes, tensor_bytes);
  return {begin, std::min(begin + extent_bytes, tensor_bytes)};
}

// Fills `bytes` with those of a tensor from `offset` on. Both are whole elements.
using ContentReader = absl::FunctionRef<absl::Status(int64_t offset, absl::Span<std::byte> bytes)>;

// Writes one file, which is kept only if some extent is not all zeros.
class ExtentFileWriter {
 public:
  // `is_large` says that it will be about as long as a full extent.
  explicit ExtentFileWriter(Folder& folder, bool is_large = false)
      : folder_(folder), is_large_(is_large) {}

  // Returns where the extent is. The caller sets the entry's tensor, index and position.
  absl::StatusOr<ExtentEntry> Add(Range range, ContentReader read);

  // Syncs the file, but not its folder. If this is not called or fails, the file is removed.
  absl::Status Finish() &&;

 private:
  Folder& folder_;
  const bool is_large_;
  FileId id_ = 0;
  std::unique_ptr<FileWriter> writer_;
  bool is_needed_ = false;
};

// Reads and checks an extent, or as much of it as fits. It leaves `bytes` as they are for blocks of
// zeros, and past the extent's length.
absl::Status ReadExtent(const Folder& folder, const ExtentEntry& extent,
                        absl::Span<std::byte> bytes);

// Reads and checks extents, with little memory.
absl::Status CheckExtents(const Folder& folder, std::vector<ExtentEntry> extents);

// Writes all of a tensor, several extents at a time, and syncs the files and their folder. `read`
// also takes a worker's number, below kExtentWriters. After a failure, no file is left.
inline constexpr int kExtentWriters = 4;
absl::StatusOr<std::vector<ExtentEntry>> WriteExtents(
    Folder& folder, TensorId tensor, int64_t tensor_bytes, int64_t extent_bytes,
    absl::FunctionRef<absl::Status(int64_t offset, absl::Span<std::byte> bytes, int worker)> read);

// Writes each part as an extent, and syncs the files but not their folder. Small parts share a
// file, so that they need no sync each. After a failure, no file is left.
absl::StatusOr<std::vector<ExtentEntry>> WritePacked(Folder& folder, int64_t extent_bytes,
                                                     absl::Span<const Bytes> parts);

// Removes the files of extents that nothing has come to refer to.
void DiscardExtents(const Folder& folder, absl::Span<const ExtentEntry> extents);

}  // namespace tensorops::server
