#include "server/disk/log_segments.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

// Writing a segment through delays one writer, so such segments are smaller.
constexpr int64_t kMostWrittenThroughBytes = 8 << 20;
constexpr int64_t kZerosAtOnce = 1 << 20;
constexpr size_t kMostRetired = 8;

int64_t SizeOfAll(const auto& segments) {
  int64_t bytes = 0;
  for (const SegmentInfo& segment : segments) bytes += segment.size;
  return bytes;
}

}  // namespace

LogSegments::LogSegments(Folder& folder, const DiskTuning& tuning,
                         const std::vector<SegmentInfo>& used, uint64_t last_number)
    : folder_(folder), tuning_(tuning), last_number_(last_number), used_(std::from_range, used) {}

absl::Status LogSegments::Prepare(bool frames_are_small) {
  std::optional<SegmentInfo> old;
  int64_t size = 0;
  {
    const absl::MutexLock lock(&mutex_);
    // A segment grows with the log, so that a small store keeps a small folder.
    size = InWholeDiskBlocks((SizeOfAll(used_) + SizeOfAll(ready_)) / 2);
    if (!retired_.empty()) {
      old = retired_.back();
      retired_.pop_back();
    }
  }
  size = std::clamp(frames_are_small ? std::min(size, kMostWrittenThroughBytes) : size,
                    tuning_.least_segment_bytes, tuning_.most_segment_bytes);
  const uint64_t number = ++last_number_;
  absl::StatusOr<OpenSegment> segment =
      old ? Reuse(*old, number) : Create(number, size, frames_are_small);
  if (absl::IsResourceExhausted(segment.status()) && size > tuning_.least_segment_bytes) {
    segment = Create(number, tuning_.least_segment_bytes, /*writes_through=*/false);
  }
  absl::Status status = MakeReady(number, std::move(segment));
  if (!status.ok() && old) folder_.Discard(folder_.SegmentPath(old->number));
  return status;
}

absl::Status LogSegments::PrepareSmall() {
  const uint64_t number = ++last_number_;
  return MakeReady(number, Create(number, InWholeDiskBlocks(tuning_.least_segment_bytes / 16),
                                  /*writes_through=*/false));
}

absl::Status LogSegments::MakeReady(uint64_t number, absl::StatusOr<OpenSegment> segment) {
  absl::Status status =
      segment.ok() ? folder_.files().SyncFolder(folder_.log_path()) : segment.status();
  if (!status.ok()) {
    folder_.Discard(folder_.SegmentPath(number));

    return status;
  }
  const absl::MutexLock lock(&mutex_);
  ready_.push_back(*std::move(segment));
  return absl::OkStatus();
}

absl::StatusOr<OpenSegment> LogSegments::Reuse(const SegmentInfo& old, uint64_t number) const {
  const Path path = folder_.SegmentPath(number);
  RETURN_IF_ERROR(folder_.files().Rename(folder_.SegmentPath(old.number), path));
  ASSIGN_OR_RETURN(std::shared_ptr<File> file,
                   folder_.files().Open(path, FileSystem::Mode::kWrite));
  return OpenSegment{{number, old.size}, std::move(file)};
}

absl::StatusOr<OpenSegment> LogSegments::Create(uint64_t number, int64_t size,
                                                bool writes_through) const {
  ASSIGN_OR_RETURN(std::shared_ptr<File> file,
                   folder_.files().Open(folder_.SegmentPath(number), FileSystem::Mode::kCreate));
  RETURN_IF_ERROR(file->Allocate(size));
  if (writes_through) {
    const AlignedBuffer zeros(std::min(size, kZerosAtOnce));
    std::ranges::fill(zeros.span(), std::byte{0});
    for (int64_t offset = 0; offset < size; offset += zeros.size()) {
      RETURN_IF_ERROR(file->Write(offset, zeros.span().subspan(0, size - offset)));
    }
    folder_.CountWritten(size);
  }
  RETURN_IF_ERROR(file->Sync());
  return OpenSegment{{number, size}, std::move(file)};
}

OpenSegment LogSegments::Begin(Position first) {
  const absl::MutexLock lock(&mutex_);
  OpenSegment segment = std::move(ready_.front());
  ready_.pop_front();
  segment.first = first;
  used_.push_back(segment);  // NOLINT(cppcoreguidelines-slicing): the file stays with the writer.
  return segment;
}

LogRange LogSegments::RangeOf(size_t used) const {
  return {used_[used].first, used + 1 < used_.size() ? used_[used + 1].first : UINT64_MAX};
}

std::vector<SegmentInfo> LogSegments::Holding(LogRange range) const {
  std::vector<SegmentInfo> segments;
  const absl::MutexLock lock(&mutex_);
  for (size_t i = 0; i < used_.size(); ++i) {
    if (RangeOf(i).Overlaps(range)) segments.push_back(used_[i]);
  }
  return segments;
}

void LogSegments::Retire(const NeededLog& needed) {
  std::vector<SegmentInfo> unwanted;
  {
    const absl::MutexLock lock(&mutex_);
    std::deque<SegmentInfo> kept;
    for (size_t i = 0; i < used_.size(); ++i) {
      const SegmentInfo& segment = used_[i];
      if (needed.Overlaps(RangeOf(i))) {
        kept.push_back(segment);
        continue;
      }
      const bool is_useful =
          retired_.size() < kMostRetired && segment.size >= used_.back().size / 2 &&
          segment.size >= tuning_.least_segment_bytes && segment.size % kDiskBlockBytes == 0;
      (is_useful ? retired_ : unwanted).push_back(segment);
    }
    used_ = std::move(kept);
  }
  for (const SegmentInfo& segment : unwanted) folder_.Discard(folder_.SegmentPath(segment.number));
}

void LogSegments::RemoveRetired() {
  std::vector<SegmentInfo> unwanted;
  {
    const absl::MutexLock lock(&mutex_);
    unwanted.swap(retired_);
  }
  for (const SegmentInfo& segment : unwanted) folder_.Discard(folder_.SegmentPath(segment.number));
}

int64_t LogSegments::ready_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return SizeOfAll(ready_);
}

int64_t LogSegments::UnneededBytes(const NeededLog& needed) const {
  const absl::MutexLock lock(&mutex_);
  int64_t bytes = 0;
  for (size_t i = 0; i < used_.size(); ++i)
    bytes += needed.Overlaps(RangeOf(i)) ? 0 : used_[i].size;
  return bytes;
}

int64_t LogSegments::bytes() const {
  const absl::MutexLock lock(&mutex_);
  return SizeOfAll(used_) + SizeOfAll(ready_) + SizeOfAll(retired_);
}

}  // namespace tensorops::server
