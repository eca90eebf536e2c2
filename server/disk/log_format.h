// The commit log is a stream of records, cut into frames that lie in numbered segment files.
//
//   record:   size of its entries | entries
//   frame:    FrameHeader | the stream's next bytes | zeros up to a whole disk block
//   segment:  frame | frame | ... | space that is unused, or holds frames from an earlier use
//
// A record may span frames and segments. Each frame is synced before the next is written, and no
// disk block is shared by two. So a crash can tear only the last frame, and a bad frame that has a
// good one after it is damage. Each start of the server begins a new segment, at the end of the
// last whole record.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "server/disk/aligned_buffer.h"
#include "server/disk/entries.h"

namespace tensorops::server {

inline constexpr int64_t kMostFrameBytes = 4 << 20;

struct FrameHeader {
  // Another folder, or the file's earlier use under another number, has another seed.
  static uint64_t Seed(uint64_t salt, uint64_t segment) { return salt + segment; }

  uint64_t Checksum(uint64_t seed) const {
    return Hash(BytesOf(absl::MakeSpan(this, 1)).subspan(sizeof(checksum)), seed);
  }

  uint64_t checksum = 0;  // Of the other fields.
  Position position = 0;  // Of the first byte.
  uint64_t size = 0;
  uint64_t bytes_checksum = 0;
};

inline constexpr int64_t kFrameHeaderBytes = sizeof(FrameHeader);

// A place between two records.
struct LogMark {
  Position position = 0;
  // The disk space that the log and its spills take up to here, from any origin. Checkpoints are
  // paced by this, since a small record can take a whole disk block and a spill takes no position.
  int64_t volume = 0;
};

// The records that start in [from, to).
struct LogRange {
  bool Overlaps(LogRange other) const {
    return std::max(from, other.from) < std::min(to, other.to);
  }

  Position from = 0;
  Position to = 0;
};

// The log that is still needed: all from a position on, and the parts that snapshots need.
struct NeededLog {
  bool Overlaps(LogRange range) const {
    return range.to > from ||
           std::ranges::any_of(earlier, [&](LogRange part) { return part.Overlaps(range); });
  }

  Position from = 0;
  std::vector<LogRange> earlier;
};

struct SegmentInfo {
  uint64_t number = 0;
  int64_t size = 0;
  Position first = 0;  // The position of its first frame, once it has one.
};

}  // namespace tensorops::server
