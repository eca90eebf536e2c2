#include "server/disk/file_writer.h"

#include <algorithm>
#include <cstring>
#include <semaphore>
#include <utility>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr int kMostFileWriters = 8;

std::counting_semaphore<kMostFileWriters> free_writers(kMostFileWriters);

}  // namespace

FileWriter::FileWriter(Folder& folder, Path path) : folder_(folder), path_(std::move(path)) {}

absl::StatusOr<std::unique_ptr<FileWriter>> FileWriter::Create(Folder& folder, const Path& path,
                                                               bool is_large) {
  free_writers.acquire();
  std::unique_ptr<FileWriter> writer(new FileWriter(folder, path));
  ASSIGN_OR_RETURN(writer->file_, folder.CreateFile(path, is_large));
  return writer;
}

FileWriter::~FileWriter() {
  free_writers.release();
  if (!kept_ && file_ != nullptr) folder_.Discard(path_);
}

absl::StatusOr<std::byte*> FileWriter::Next(int64_t bytes) {
  if (used_ + bytes > buffer_.size()) RETURN_IF_ERROR(FlushWholeBlocks());
  return buffer_.data() + used_;
}

absl::Status FileWriter::Append(Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes part = bytes.subspan(0, kBufferBytes);
    ASSIGN_OR_RETURN(std::byte* const target, Next(std::ssize(part)));
    std::ranges::copy(part, target);
    Advance(std::ssize(part));
    bytes.remove_prefix(part.size());
  }
  return absl::OkStatus();
}

absl::Status FileWriter::FlushWholeBlocks() {
  const int64_t whole = used_ / kDiskBlockBytes * kDiskBlockBytes;
  RETURN_IF_ERROR(file_->Write(flushed_, buffer_.span().first(whole)));
  folder_.CountWritten(whole);
  flushed_ += whole;
  used_ -= whole;
  std::memmove(buffer_.data(), buffer_.data() + whole, used_);
  return absl::OkStatus();
}

absl::Status FileWriter::Finish() {
  const int64_t padded = InWholeDiskBlocks(used_);
  std::fill(buffer_.data() + used_, buffer_.data() + padded, std::byte{0});
  used_ = padded;
  RETURN_IF_ERROR(FlushWholeBlocks());
  ASSIGN_OR_RETURN(const int64_t size, file_->Size());
  if (size > flushed_) RETURN_IF_ERROR(file_->Truncate(flushed_));
  return file_->Sync();
}

}  // namespace tensorops::server
