// The log's files: those that hold records, those that are ready to, and old ones kept for reuse.
//
// A sync is quickest in space that has been written before, since the file system then has nothing
// of its own to commit. So old segments are renamed and used again.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "server/disk/folder.h"
#include "server/disk/log_format.h"
#include "server/disk/options.h"

namespace tensorops::server {

struct OpenSegment : SegmentInfo {
  std::shared_ptr<File> file;
};

// Thread-safe.
class LogSegments {
 public:
  // `used` are the segments that hold records, in order. No segment has a number above
  // `last_number`.
  LogSegments(Folder& folder, const DiskTuning& tuning, const std::vector<SegmentInfo>& used,
              uint64_t last_number);

  // Makes one more segment ready, with its space taken and its name synced. For one thread at a
  // time. If frames are small, it is worth writing a new file through once.
  absl::Status Prepare(bool frames_are_small);
  // The same, with room for only a few records.
  absl::Status PrepareSmall();

  // Takes the next segment that is ready. There must be one.
  OpenSegment Begin(Position first);

  // Gives up the segments that are not needed, keeping some for reuse.
  void Retire(const NeededLog& needed);
  void RemoveRetired();

  int64_t ready_bytes() const;
  std::vector<SegmentInfo> Holding(LogRange range) const;
  int64_t UnneededBytes(const NeededLog& needed) const;  // What Retire would give up.
  int64_t bytes() const;

 private:
  absl::StatusOr<OpenSegment> Reuse(const SegmentInfo& old, uint64_t number) const;
  absl::StatusOr<OpenSegment> Create(uint64_t number, int64_t size, bool writes_through) const;
  absl::Status MakeReady(uint64_t number, absl::StatusOr<OpenSegment> segment);
  // At least the positions that a segment in use holds.
  LogRange RangeOf(size_t used) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  Folder& folder_;
  const DiskTuning tuning_;
  uint64_t last_number_;  // Only Prepare uses it.

  mutable absl::Mutex mutex_;
  std::deque<SegmentInfo> used_ ABSL_GUARDED_BY(mutex_);
  std::deque<OpenSegment> ready_ ABSL_GUARDED_BY(mutex_);
  std::vector<SegmentInfo> retired_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorops::server
