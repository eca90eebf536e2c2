// Appends records to the log, and makes them durable. See log_format.h.
//
// Records gather in one frame while another is being synced. Whoever first waits for a record that
// is not on its way yet writes the whole frame, so writers that arrive during one sync share the
// next, and a lone writer never changes threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "server/disk/log_format.h"
#include "server/disk/log_segments.h"
#include "server/disk/options.h"

namespace tensorops::server {

// Thread-safe, but only one thread at a time may call Append.
class LogWriter {
 public:
  LogWriter(Folder& folder, LogSegments& segments, const DiskOptions& options, uint64_t salt,
            LogMark end);

  // Whether the segments that are ready can take a record with entries of this size.
  bool HasRoom(int64_t size) const;

  // A moving average of the disk space that a frame takes, and whether that is a few disk blocks.
  int64_t usual_frame_bytes() const { return usual_frame_bytes_; }
  bool frames_are_small() const { return usual_frame_bytes_ <= 32 << 10; }

  // Appends a record whose entries `encode` gives, and returns its end. There must be room.
  // `spilled_bytes` are those of the spills that it refers to.
  Position Append(int64_t size, int64_t spilled_bytes, absl::FunctionRef<void(ByteSink)> encode);

  // Returns once the records before `position` are synced. After a failure, the records past
  // durable() may or may not be on disk, and no more will be written.
  absl::Status AwaitDurable(Position position);

  // The caller of end() must keep Append from running.
  LogMark end() const;
  int64_t volume() const { return volume_; }
  Position durable() const { return durable_; }
  absl::Status failure() const;

 private:
  // A frame that is being filled, or written.
  struct Frame {
    explicit Frame(int64_t most_bytes) : buffer(most_bytes) {}

    AlignedBuffer buffer;
    OpenSegment segment;
    int64_t offset = 0;  // In the segment.
    Position position = 0;
    int64_t size = 0;
    int64_t capacity = 0;  // 0 until it has its place in a segment.
  };

  void Put(Bytes bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PlaceFrame() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FlushOrWait() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteFrame(const Frame& frame) const;

  Folder& folder_;
  LogSegments& segments_;
  const DiskOptions& options_;
  const uint64_t salt_;

  std::atomic<int64_t> volume_;
  std::atomic<Position> durable_;
  std::atomic<int64_t> usual_frame_bytes_ = 0;
  std::atomic<bool> failed_ = false;

  mutable absl::Mutex mutex_;
  absl::CondVar flushed_;
  std::unique_ptr<Frame> filling_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Frame> spare_ ABSL_GUARDED_BY(mutex_);  // Null while a thread writes it.

  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorops::server
