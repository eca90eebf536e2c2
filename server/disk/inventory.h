// What a data folder holds as of the log's end: its tensors, where each extent is stored, and which
// extents the log has changed since. Writers and recovery keep it by the same rules.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "server/disk/entries.h"
#include "server/disk/extent_file.h"
#include "server/disk/log_format.h"

namespace tensorops::server {

// Not thread-safe.
class Inventory {
 public:
  struct Extent {
    ExtentEntry stored;
    std::optional<LogMark> dirty_since;  // The first record that `stored` does not include.
    Position last_patched = 0;           // The start of the last such record.
  };

  struct StoredExtents {
    TensorEntry entry;
    int64_t bytes = 0;
    absl::flat_hash_map<int64_t, Extent> extents;  // One that is missing is clean, and all zeros.
  };

  // An extent that a checkpoint could write.
  struct Candidate {
    TensorId tensor = 0;
    int64_t index = 0;
    int64_t bytes = 0;
    int64_t dirty_volume = 0;  // Of `dirty_since`.
    Position stored_position = 0;
  };

  // The files that nothing refers to. They may go once a manifest has been written without them.
  struct Garbage {
    std::vector<std::pair<FileId, int64_t>> files;  // With their sizes.
    int64_t bytes = 0;
  };

  explicit Inventory(int64_t extent_bytes) : extent_bytes_(extent_bytes) {}

  // Takes in an entry of the manifest, or of the record that starts at `record`. It ignores patches
  // and entries about request ids. False if the entry does not fit what is there.
  bool Apply(const Entry& entry, LogMark record);

  // Notes a patch of the record that starts at `record`. It has the bytes `run` from each offset
  // on, which lie inside the tensor.
  void NotePatch(TensorId tensor, absl::Span<const int64_t> offsets, Range run, LogMark record);

  // Takes in what a checkpoint copied at `mark`. A copy that the log has overtaken becomes garbage.
  void Install(absl::Span<const Candidate> chosen, absl::Span<const ExtentEntry> copies,
               LogMark mark);

  void SetFileSize(FileId file, int64_t size);

  int64_t extent_bytes() const { return extent_bytes_; }
  Version ceiling() const { return ceiling_; }
  const absl::node_hash_map<TensorId, StoredExtents>& tensors() const { return tensors_; }
  const StoredExtents* Find(TensorId tensor) const;
  int64_t tensor_bytes() const { return tensor_bytes_; }
  int64_t file_bytes() const { return file_bytes_; }  // Garbage included.
  const Garbage& garbage() const { return garbage_; }
  std::vector<FileId> FilesInUse() const;

  std::vector<Candidate> DirtyExtents() const;
  std::optional<LogMark> OldestDirty() const;

  // The extents of the file that wastes the most, if the files that hold several waste more than
  // `allowed_bytes` and a third of their size.
  std::vector<Candidate> ExtentsToCompact(int64_t allowed_bytes) const;

  // The entries that a manifest needs.
  std::vector<Entry> Entries() const;

  // The spills of the records before `position` become garbage.
  int64_t SpilledBytesBefore(Position position) const;
  void DropSpillsBefore(Position position);

  Garbage TakeGarbage();
  void ReturnGarbage(const Garbage& garbage);

 private:
  struct FileUse {
    int64_t size = 0;
    int64_t used = 0;
  };

  struct Spill {
    Position position = 0;
    SpillEntry entry;
  };

  bool Add(const TensorEntry& entry);
  bool Drop(TensorId tensor);
  bool Replace(const ExtentEntry& stored);
  void Use(FileId file, int64_t offset, int64_t size);
  void Release(FileId file, int64_t size);
  Candidate CandidateOf(const StoredExtents& tensor, int64_t index, const Extent& extent) const;

  int64_t extent_bytes_;
  Version ceiling_ = 0;
  absl::node_hash_map<TensorId, StoredExtents> tensors_;
  absl::flat_hash_map<FileId, FileUse> files_;
  std::deque<Spill> spills_;
  Garbage garbage_;
  int64_t tensor_bytes_ = 0;
  int64_t file_bytes_ = 0;
};

}  // namespace tensorops::server
