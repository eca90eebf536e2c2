// Builds the log record of one commit. What is too large for the log goes to synced files first.
#pragma once

#include <cstdint>
#include <forward_list>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/engines/scatter/footprint.h"
#include "server/base/caller.h"
#include "server/disk/disk_state.h"

namespace tensorops::server {

// The tensors that it is given must not change until it has been appended. If it is never appended,
// its files are removed.
class Record {
 public:
  Record(DiskState& disk, const Caller& caller) : disk_(disk), caller_(caller) {}
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record();

  void Add(Entry entry) { entries_.push_back(std::move(entry)); }

  // Gives the bytes of a tensor that this record adds.
  absl::Status AddContent(TensorId tensor, Bytes content);

  // Says that a tensor which had `old_bytes` has another length. It comes before the tensor's
  // changes.
  void AddResize(TensorId tensor, const Tensor& resized, int64_t old_bytes);

  // Gives the bytes that a write has changed in place. Those past the end of `content` are left
  // out.
  absl::Status AddChanges(TensorId tensor, Bytes content,
                          absl::Span<const Footprint* const> changed);

  // Replaces all of a tensor's extents with what `read` gives, as for WriteExtents.
  absl::Status AddExtents(
      TensorId tensor, int64_t bytes,
      absl::FunctionRef<absl::Status(int64_t, absl::Span<std::byte>, int)> read);

 private:
  friend class Disk;

  template <typename Typed>
  bool StartsWith() const {
    return !entries_.empty() && std::holds_alternative<Typed>(entries_.front());
  }

  absl::Status CopyToExtents(TensorId tensor, Bytes content);
  void AddPatches(TensorId tensor, Bytes content, absl::Span<const int64_t> offsets,
                  int64_t run_bytes);
  void AddPatchesInside(TensorId tensor, Bytes content, const Footprint& footprint);
  absl::Status SpillIfLarge();

  DiskState& disk_;
  const Caller& caller_;
  absl::InlinedVector<Entry, 2> entries_;
  absl::InlinedVector<LivePatch, 1> patches_;
  int64_t patch_bytes_ = 0;  // Encoded.
  int64_t extent_bytes_ = 0;
  SpillEntry spill_;  // If it has a file, the patches are in that.
  std::vector<FileId> new_files_;
  std::forward_list<std::vector<int64_t>>
      own_offsets_;  // Of patches that are not a whole footprint.
};

}  // namespace tensorops::server
