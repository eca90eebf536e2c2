#include "server/disk/log_reader.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <optional>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr int64_t kWindowBytes = 8 << 20;
// One window is replayed while the others are read and checked. A running server spares its memory.
constexpr size_t kWindowsAtStart = 5;
constexpr size_t kWindowsWhileServing = 2;

struct FoundFrame {
  int64_t offset = 0;  // In the segment.
  Position position = 0;
  Bytes bytes;

  int64_t end_offset() const {
    return offset + InWholeDiskBlocks(kFrameHeaderBytes + std::ssize(bytes));
  }
};

std::optional<FrameHeader> ParseFrameHeader(Bytes bytes, uint64_t seed) {
  FrameHeader header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  const bool good = header.checksum == header.Checksum(seed) && header.size > 0 &&
                    header.size <= kMostFrameBytes - kFrameHeaderBytes &&
                    header.size % sizeof(uint64_t) == 0 && header.position >> 62 == 0;
  return good ? std::optional(header) : std::nullopt;
}

// A stretch of a segment. Its frames are those that start in it.
struct Window {
  size_t segment = 0;  // Its place in the list.
  Range bytes;
};

// Puts records together from the stream's bytes.
class RecordAssembler {
 public:
  RecordAssembler(Position from, absl::FunctionRef<absl::Status(const LogRecord&)> visit)
      : start_{from}, visit_(visit) {}

  Position whole_end() const { return start_.position; }
  Position end() const { return start_.position + partial_.size(); }
  void DropPartial() { partial_.clear(); }

  // `volume` is that of the first of the bytes, which are a multiple of 8.
  absl::Status Add(Bytes bytes, int64_t volume, const Path& segment) {
    for (const std::byte* const first = bytes.data(); !bytes.empty();) {
      if (partial_.empty()) start_.volume = volume + (bytes.data() - first);
      uint64_t size = 0;
      std::memcpy(&size, partial_.empty() ? bytes.data() : partial_.data(), sizeof(size));
      if (size % sizeof(size) != 0 || size >> 40 != 0)
        return Damaged(segment, "a record's size is wrong");
      const size_t missing = sizeof(size) + size - partial_.size();
      Bytes record = bytes.subspan(0, missing);
      bytes.remove_prefix(record.size());
      if (!partial_.empty() || record.size() < missing) {
        partial_.append_range(record);
        if (record.size() < missing) break;
        record = partial_;
      }
      RETURN_IF_ERROR(visit_({start_, record.subspan(sizeof(size)), segment}));
      start_.position += record.size();
      partial_.clear();
    }
    return absl::OkStatus();
  }

 private:
  LogMark start_;  // Of the next record.
  std::vector<std::byte> partial_;
  absl::FunctionRef<absl::Status(const LogRecord&)> visit_;
};

class LogReader {
 public:
  LogReader(const Folder& folder, const ManifestEntry& manifest,
            absl::FunctionRef<absl::Status(const LogRecord&)> visit)
      : folder_(folder), manifest_(manifest), records_(manifest.replay_from, visit) {}

  absl::StatusOr<LogTail> Read() && {
    RETURN_IF_ERROR(FindSegments());
    RETURN_IF_ERROR(ReadFrames(kWindowsAtStart, kNoFrame));
    const Position synced = std::max(folder_.least_synced(), manifest_.position);
    if (records_.end() < synced || records_.whole_end() < manifest_.position) {
      return Damaged(last_path_, absl::StrCat("the log ends at ", records_.end(),
                                              ", but was synced up to ", synced));
    }
    tail_.end.position = records_.whole_end();
    // A snapshot may need the older segments. The next checkpoint removes those that none does.
    tail_.used = std::move(passed_);
    for (const SegmentInfo& segment : segments_) {
      if (segment.first >= tail_.end.position) {
        tail_.unused.push_back(segment.number);
      } else {
        tail_.used.push_back(segment);
      }
    }
    return std::move(tail_);
  }

  absl::Status ReadUntil(Position end, std::vector<SegmentInfo> segments) && {
    segments_ = std::move(segments);
    RETURN_IF_ERROR(ReadFrames(kWindowsWhileServing, end));
    if (records_.whole_end() >= end) return absl::OkStatus();
    return Damaged(last_path_, absl::StrCat("the log ends at ", records_.whole_end(),
                                            ", but a snapshot needs it up to ", end));
  }

 private:
  static constexpr Position kNoFrame = UINT64_MAX;

  // Lists the segments from the last that starts by the position to replay from.
  absl::Status FindSegments() {
    ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, folder_.ListNumbers(folder_.log_path()));
    for (const uint64_t number : numbers) {
      ASSIGN_OR_RETURN(const auto file, OpenNeeded(folder_.files(), folder_.SegmentPath(number)));
      ASSIGN_OR_RETURN(const int64_t size, file->Size());
      std::byte bytes[kFrameHeaderBytes];
      RETURN_IF_ERROR(file->Read(0, absl::MakeSpan(bytes)));
      const auto header = ParseFrameHeader(bytes, FrameHeader::Seed(manifest_.salt, number));
      if (header && header->position <= manifest_.replay_from) {
        for (const SegmentInfo& old : segments_)
          old.first == kNoFrame ? tail_.unused.push_back(old.number) : passed_.push_back(old);
        segments_.clear();
      }
      segments_.push_back({number, size, header ? header->position : kNoFrame});
      tail_.last_number = number;
    }
    return absl::OkStatus();
  }

  // Stops once it has passed `end`.
  absl::Status ReadFrames(size_t at_once, Position end) {
    for (SegmentInfo& segment : segments_) segment.first = kNoFrame;
    std::vector<Window> windows;
    // Enough for any window, and a frame that ends past it.
    int64_t buffer_bytes = 0;
    for (size_t segment = 0; segment < segments_.size(); ++segment) {
      const int64_t size = InWholeDiskBlocks(segments_[segment].size);
      buffer_bytes = std::max(buffer_bytes, std::min(size, kWindowBytes + kMostFrameBytes));
      for (int64_t start = 0; start < size; start += kWindowBytes) {
        windows.push_back({segment, {start, std::min(start + kWindowBytes, size)}});
      }
    }
    std::deque<AlignedBuffer> buffers;
    std::deque<std::future<absl::StatusOr<std::vector<FoundFrame>>>> reads;
    for (size_t i = 0; i < windows.size(); ++i, reads.pop_front()) {
      for (size_t next = i + reads.size(); next < std::min(i + at_once, windows.size()); ++next) {
        if (next < at_once) buffers.emplace_back(buffer_bytes);
        reads.push_back(std::async(std::launch::async, &LogReader::ReadWindow, this, windows[next],
                                   buffers[next % at_once].span()));
      }
      ASSIGN_OR_RETURN(const std::vector<FoundFrame> frames, reads.front().get());
      SegmentInfo& segment = segments_[windows[i].segment];
      const Path path = folder_.SegmentPath(segment.number);
      for (const FoundFrame& frame : frames) {
        RETURN_IF_ERROR(Take(frame, segment, path));
        if (records_.whole_end() >= end) return absl::OkStatus();
      }
      if (windows[i].bytes.end >= segment.size) volume_ += segment.size;
    }
    tail_.end.volume = volume_;
    return absl::OkStatus();
  }

  // Looks at every disk block that is not inside a good frame, since one may follow a bad one. The
  // salt keeps the bytes of a frame that began in an earlier window from passing for a header.
  absl::StatusOr<std::vector<FoundFrame>> ReadWindow(Window window,
                                                     absl::Span<std::byte> buffer) const {
    const uint64_t number = segments_[window.segment].number;
    const int64_t start = window.bytes.begin;
    ASSIGN_OR_RETURN(const auto file, OpenNeeded(folder_.files(), folder_.SegmentPath(number)));
    int64_t filled = window.bytes.size();
    RETURN_IF_ERROR(file->Read(start, buffer.first(filled)));
    std::vector<FoundFrame> frames;
    for (int64_t at = 0; at < window.bytes.size(); at += kDiskBlockBytes) {
      const auto header =
          ParseFrameHeader(buffer.subspan(at), FrameHeader::Seed(manifest_.salt, number));
      if (!header) continue;
      const FoundFrame frame{start + at, header->position,
                             buffer.subspan(at + kFrameHeaderBytes, header->size)};
      if (const int64_t end = frame.end_offset() - start; end > filled) {
        RETURN_IF_ERROR(file->Read(start + filled, buffer.subspan(filled, end - filled)));
        filled = end;
      }
      if (frame.bytes.size() < header->size || Hash(frame.bytes) != header->bytes_checksum)
        continue;
      frames.push_back(frame);
      at = frame.end_offset() - start - kDiskBlockBytes;
    }
    return frames;
  }

  absl::Status Take(const FoundFrame& frame, SegmentInfo& segment, const Path& path) {
    if (segment.first == kNoFrame) {
      segment.first = frame.position;
      if (frame.position == records_.whole_end()) records_.DropPartial();
    }
    // Only the bytes before the position to replay from are skipped.
    const Position next = records_.end();
    if (frame.position > next || (frame.position < next && next > manifest_.replay_from) ||
        (next - frame.position) % sizeof(uint64_t) != 0) {
      return Damaged(frame.offset > 0 ? path : last_path_,
                     absl::StrCat("the log has a gap after position ", next, ", and goes on at ",
                                  frame.position, " in ", path.filename().string()));
    }
    last_path_ = path;
    tail_.last_frame_segment = segment.number;
    tail_.last_frame = {frame.offset, frame.end_offset()};
    const int64_t skipped = std::min<int64_t>(next - frame.position, std::ssize(frame.bytes));
    return records_.Add(frame.bytes.subspan(skipped), volume_ + frame.offset + skipped, path);
  }

  const Folder& folder_;
  const ManifestEntry& manifest_;
  RecordAssembler records_;
  std::vector<SegmentInfo> passed_;  // Those before the first to replay.
  std::vector<SegmentInfo> segments_;

  int64_t volume_ = 0;                   // Of the segments before the one being read.
  Path last_path_ = folder_.log_path();  // The segment of the last good frame.
  LogTail tail_;
};

}  // namespace

absl::StatusOr<LogTail> ReadLog(const Folder& folder, const ManifestEntry& manifest,
                                absl::FunctionRef<absl::Status(const LogRecord&)> visit) {
  return LogReader(folder, manifest, visit).Read();
}

absl::Status ReadLogRange(const Folder& folder, uint64_t salt, std::vector<SegmentInfo> segments,
                          LogRange range, absl::FunctionRef<absl::Status(const LogRecord&)> visit) {
  const ManifestEntry start{.salt = salt, .replay_from = range.from};
  const auto visit_inside = [&](const LogRecord& record) {
    return record.start.position < range.to ? visit(record) : absl::OkStatus();
  };
  return LogReader(folder, start, visit_inside).ReadUntil(range.to, std::move(segments));
}

absl::Status SettleLogTail(Folder& folder, const LogTail& tail) {
  if (tail.end.position > folder.least_synced() && tail.last_frame.size() > 0) {
    // After a sync has failed, Linux may keep the bytes in its cache and yet call them clean. So
    // another sync proves nothing, unless they are written again.
    ASSIGN_OR_RETURN(
        const auto file,
        folder.files().Open(folder.SegmentPath(tail.last_frame_segment), FileSystem::Mode::kWrite));
    std::vector<std::byte> frame(tail.last_frame.size());
    RETURN_IF_ERROR(file->Read(tail.last_frame.begin, absl::MakeSpan(frame)));
    RETURN_IF_ERROR(file->Write(tail.last_frame.begin, frame));
    RETURN_IF_ERROR(file->Sync());
  }
  // The head may count part of a record that was never finished, and whose frames are about to go.
  if (tail.end.position != folder.least_synced())
    RETURN_IF_ERROR(folder.ResetSynced(tail.end.position));
  for (const uint64_t number : tail.unused)
    RETURN_IF_ERROR(folder.files().Remove(folder.SegmentPath(number)));
  return tail.unused.empty() ? absl::OkStatus() : folder.files().SyncFolder(folder.log_path());
}

}  // namespace tensorops::server
