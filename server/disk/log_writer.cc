#include "server/disk/log_writer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/log.h"

namespace tensorops::server {

LogWriter::LogWriter(Folder& folder, LogSegments& segments, const DiskOptions& options,
                     uint64_t salt, LogMark end)
    : folder_(folder),
      segments_(segments),
      options_(options),
      salt_(salt),
      volume_(end.volume),
      durable_(end.position),
      filling_(std::make_unique<Frame>(options.tuning.frame_bytes)),
      spare_(std::make_unique<Frame>(options.tuning.frame_bytes)) {
  filling_->position = end.position;
}

bool LogWriter::HasRoom(int64_t size) const {
  // A header takes under 1% of the smallest frame. A sync may end the present frame at any moment.
  const int64_t needed = size + size / 100 + 2 * kDiskBlockBytes;
  const absl::MutexLock lock(&mutex_);
  const int64_t left = filling_->segment.size - filling_->offset - filling_->size;
  return left >= needed || left + segments_.ready_bytes() >= needed;
}

Position LogWriter::Append(int64_t size, int64_t spilled_bytes,
                           absl::FunctionRef<void(ByteSink)> encode) {
  const absl::MutexLock lock(&mutex_);
  const Position end = filling_->position + filling_->size + sizeof(size) + size;
  Put(BytesOf(absl::MakeSpan(&size, 1)));
  encode([this](Bytes bytes) ABSL_NO_THREAD_SAFETY_ANALYSIS { Put(bytes); });
  volume_ += int64_t{sizeof(size)} + size + spilled_bytes;
  return end;
}

void LogWriter::Put(Bytes bytes) {
  while (!bytes.empty() && failure_.ok()) {
    Frame& frame = *filling_;
    if (frame.capacity == 0) PlaceFrame();
    if (frame.size == frame.capacity) {
      FlushOrWait();
      continue;
    }
    const int64_t count = std::min(std::ssize(bytes), frame.capacity - frame.size);
    std::memcpy(frame.buffer.data() + kFrameHeaderBytes + frame.size, bytes.data(), count);
    frame.size += count;
    bytes.remove_prefix(count);
  }
}

void LogWriter::PlaceFrame() {
  Frame& frame = *filling_;
  if (frame.offset == frame.segment.size) {
    frame.segment = segments_.Begin(frame.position);
    frame.offset = 0;
  }
  frame.capacity =
      std::min(frame.buffer.size(), frame.segment.size - frame.offset) - kFrameHeaderBytes;
}

absl::Status LogWriter::AwaitDurable(Position position) {
  if (position <= durable_) return absl::OkStatus();
  const absl::MutexLock lock(&mutex_);
  while (position > durable_) {
    RETURN_IF_ERROR(failure_);
    FlushOrWait();
  }
  return absl::OkStatus();
}

void LogWriter::FlushOrWait() {
  if (spare_ == nullptr) return flushed_.Wait(&mutex_);
  std::unique_ptr<Frame> frame = std::exchange(filling_, std::move(spare_));
  const int64_t disk_bytes = InWholeDiskBlocks(kFrameHeaderBytes + frame->size);
  filling_->segment = frame->segment;
  filling_->offset = frame->offset + disk_bytes;
  filling_->position = frame->position + frame->size;
  filling_->size = filling_->capacity = 0;
  volume_ += disk_bytes - frame->size;
  usual_frame_bytes_ += (disk_bytes - usual_frame_bytes_) / 4;

  mutex_.Unlock();
  const absl::Status status = WriteFrame(*frame);
  mutex_.Lock();

  if (status.ok()) {
    durable_ = frame->position + frame->size;
  } else {
    Log(LogLevel::kError, "the log cannot be written, so durable writes stop until a restart",
        {{"error", status.message()}});
    failure_ = WithCause(
        Cause::kStorageFailure,
        absl::UnavailableError(absl::StrCat(
            "the server takes no durable writes until it is restarted: ", status.message())));
    failed_ = true;
  }
  spare_ = std::move(frame);
  flushed_.SignalAll();
}

absl::Status LogWriter::WriteFrame(const Frame& frame) const {
  const absl::Time start = absl::Now();
  const int64_t used = kFrameHeaderBytes + frame.size;
  const absl::Span<std::byte> bytes = frame.buffer.span().first(InWholeDiskBlocks(used));
  FrameHeader header{.position = frame.position,
                     .size = static_cast<uint64_t>(frame.size),
                     .bytes_checksum = Hash(bytes.subspan(kFrameHeaderBytes, frame.size))};
  header.checksum = header.Checksum(FrameHeader::Seed(salt_, frame.segment.number));
  std::memcpy(bytes.data(), &header, sizeof(header));
  std::ranges::fill(bytes.subspan(used), std::byte{0});
  RETURN_IF_ERROR(frame.segment.file->Write(frame.offset, bytes));
  RETURN_IF_ERROR(frame.segment.file->Sync());
  folder_.CountWritten(std::ssize(bytes));
  options_.on_sync(absl::Now() - start);
  // The frame stands without this.
  if (const absl::Status status = folder_.RecordSynced(frame.position + frame.size); !status.ok()) {
    Log(LogLevel::kWarning, "cannot note how far the log is synced", {{"error", status.message()}});
  }
  return absl::OkStatus();
}

LogMark LogWriter::end() const {
  const absl::MutexLock lock(&mutex_);
  return {filling_->position + filling_->size, volume_};
}

absl::Status LogWriter::failure() const {
  if (!failed_) return absl::OkStatus();
  const absl::MutexLock lock(&mutex_);
  return failure_;
}

}  // namespace tensorops::server
