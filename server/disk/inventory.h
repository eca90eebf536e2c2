// What a data folder holds as of the log's end: its tensors and snapshots, where each extent is
// stored, and which extents the log has changed since. Writers and recovery keep it by the same
// rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/disk/disk_tensor.h"
#include "server/disk/extent_file.h"
#include "server/disk/file_uses.h"

namespace tensorops::server {

// Not thread-safe.
class Inventory {
 public:
  // An extent that a checkpoint could write.
  struct Candidate {
    TensorId tensor = 0;
    int64_t index = 0;
    int64_t bytes = 0;
    int64_t dirty_volume = 0;  // Of `dirty_since`.
    Position stored_position = 0;
  };

  using Snapshots = std::vector<std::shared_ptr<DiskSnapshot>>;

  explicit Inventory(int64_t extent_bytes) : extent_bytes_(extent_bytes) {}

  // Takes in an entry of the record that starts at `record` or, at position 0, of the manifest. It
  // ignores patches and entries about request ids. False if the entry does not fit what is there.
  bool Apply(const Entry& entry, LogMark record);

  // Notes a patch of the record that starts at `record`. It has the bytes `run` from each offset
  // on.
  void NotePatch(TensorId tensor, absl::Span<const int64_t> offsets, Range run, LogMark record);

  // Takes in what a checkpoint copied at `mark`. A copy that the log has overtaken becomes garbage.
  void Install(absl::Span<const Candidate> chosen, absl::Span<const ExtentEntry> copies,
               LogMark mark);

  // Takes in extents of a snapshot that have had their patches. If it is gone, they become garbage.
  void InstallFolded(DiskSnapshot& snapshot, absl::Span<const ExtentEntry> copies);

  // Gives a snapshot's dirty extents the clean ones of others that end with the same patch.
  void ShareExtents(DiskSnapshot& snapshot);

  // `entry.position` is the log's end.
  std::shared_ptr<DiskSnapshot> AddSnapshot(SnapshotEntry entry);
  void DropSnapshot(const DiskSnapshot& snapshot);
  std::shared_ptr<DiskSnapshot> FindSnapshot(absl::string_view name) const;
  const Snapshots& snapshots() const { return snapshots_; }  // The oldest first, leases included.

  int64_t extent_bytes() const { return extent_bytes_; }
  Version ceiling() const { return ceiling_; }
  const DiskTensors& tensors() const { return tensors_; }
  const DiskTensor* Find(TensorId tensor) const;
  int64_t tensor_bytes() const { return tensor_bytes_; }
  auto& files(this auto& self) { return self.files_; }

  std::vector<Candidate> DirtyExtents() const;
  std::optional<LogMark> OldestDirty() const;
  NeededLog NeededLogAt(LogMark end) const;

  // The extents of FileUses::MostWasteful.
  std::vector<Candidate> ExtentsToCompact(int64_t allowed_bytes) const;

  // The entries that a manifest needs, once the spills that are not needed have been dropped.
  std::vector<Entry> Entries(Position replay_from) const;

  int64_t UnneededSpillBytes(const NeededLog& needed) const;
  void DropUnneededSpills(const NeededLog& needed);

 private:
  bool Add(const TensorEntry& entry, DiskTensors& tensors);
  bool Change(const Entry& entry, LogMark record, DiskSnapshot* snapshot);
  bool Resize(DiskTensor& tensor, int64_t rows, LogMark record);
  void Replace(DiskExtent& extent, const ExtentEntry& stored, FileUses::User user);
  void ReleaseExtents(const DiskTensor& tensor, FileUses::User user);
  Candidate CandidateOf(const DiskTensor& tensor, int64_t index, const DiskExtent& extent) const;

  int64_t extent_bytes_;
  Version ceiling_ = 0;
  DiskTensors tensors_;
  Snapshots snapshots_;
  FileUses files_;
  std::vector<SpillEntry> spills_;  // With their positions.
  int64_t tensor_bytes_ = 0;
};

}  // namespace tensorops::server
