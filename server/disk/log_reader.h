// Reads the log back, and tells a tail that a crash tore from damage. See log_format.h.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/disk/folder.h"
#include "server/disk/log_format.h"

namespace tensorops::server {

struct LogRecord {
  LogMark start;  // Its volume leaves out spills.
  Bytes entries;
  const Path& segment;  // Where it ends.
};

struct LogTail {
  LogMark end;                    // Of the last whole record.
  std::vector<SegmentInfo> used;  // The segments that hold the records, in order.
  std::vector<uint64_t> unused;
  uint64_t last_number = 0;
  // Where the last good frame is. A crash may have come between its write and its sync.
  uint64_t last_frame_segment = 0;
  Range last_frame;
};

// Visits the whole records from `manifest.replay_from` on, while it reads and checks those that
// follow. It changes nothing.
absl::StatusOr<LogTail> ReadLog(const Folder& folder, const ManifestEntry& manifest,
                                absl::FunctionRef<absl::Status(const LogRecord&)> visit);

// Visits the records of a range that is durable, which `segments` hold. Writers may go on
// meanwhile.
absl::Status ReadLogRange(const Folder& folder, uint64_t salt, std::vector<SegmentInfo> segments,
                          LogRange range, absl::FunctionRef<absl::Status(const LogRecord&)> visit);

// Makes the tail durable, and removes the segments that are not used.
absl::Status SettleLogTail(Folder& folder, const LogTail& tail);

}  // namespace tensorops::server
