#include "server/disk/extent_file.h"

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "core/tensor/buffer.h"
#include "server/disk/in_parallel.h"

namespace tensorops::server {
namespace {

constexpr int64_t kExtentBlockBytes = 64 << 10;
static_assert(FileWriter::kBufferBytes % kExtentBlockBytes == 0);

constexpr uint64_t kZerosChecksum = 0;

uint64_t BlockChecksum(Bytes block) { return Hash(block) | 1; }

}  // namespace

absl::StatusOr<ExtentEntry> ExtentFileWriter::Add(Range range, ContentReader read) {
  if (writer_ == nullptr) {
    id_ = folder_.NewFileId();
    ASSIGN_OR_RETURN(writer_, FileWriter::Create(folder_, folder_.DataPath(id_), is_large_));
  }
  const int64_t start = writer_->size();
  std::vector<uint64_t> checksums;
  for (int64_t offset = range.begin; offset < range.end; offset += FileWriter::kBufferBytes) {
    const int64_t size = std::min(FileWriter::kBufferBytes, range.end - offset);
    ASSIGN_OR_RETURN(std::byte* const space, writer_->Next(size));
    RETURN_IF_ERROR(read(offset, absl::MakeSpan(space, size)));
    int64_t kept = 0;
    for (int64_t at = 0; at < size; at += kExtentBlockBytes) {
      const Bytes block = Bytes(space, size).subspan(at, kExtentBlockBytes);
      checksums.push_back(IsAllZero(block) ? kZerosChecksum : BlockChecksum(block));
      if (checksums.back() == kZerosChecksum) continue;
      if (kept < at) std::memmove(space + kept, block.data(), block.size());
      kept += std::ssize(block);
    }
    writer_->Advance(kept);
  }
  if (writer_->size() == start) return ExtentEntry();
  const Bytes table = BytesOf(absl::MakeSpan(checksums));
  RETURN_IF_ERROR(writer_->Append(table));
  is_needed_ = true;
  return ExtentEntry{.file = id_,
                     .offset = start,
                     .size = writer_->size() - start,
                     .checksum = Hash(table),
                     .length = range.size()};
}

absl::Status ExtentFileWriter::Finish() && {
  const std::unique_ptr<FileWriter> writer = std::move(writer_);
  if (!is_needed_) return absl::OkStatus();
  RETURN_IF_ERROR(writer->Finish());
  writer->Keep();
  return absl::OkStatus();
}

absl::Status ReadExtent(const Folder& folder, const ExtentEntry& extent,
                        absl::Span<std::byte> bytes) {
  if (extent.file == 0 || bytes.empty()) return absl::OkStatus();
  if (extent.length > std::ssize(bytes)) {
    std::vector<std::byte> whole(extent.length);
    RETURN_IF_ERROR(ReadExtent(folder, extent, absl::MakeSpan(whole)));
    std::memcpy(bytes.data(), whole.data(), bytes.size());
    return absl::OkStatus();
  }
  bytes = bytes.first(extent.length);
  const Path path = folder.DataPath(extent.file);
  ASSIGN_OR_RETURN(const std::unique_ptr<File> file, OpenNeeded(folder.files(), path));
  std::vector<uint64_t> checksums(CeilDiv(std::ssize(bytes), kExtentBlockBytes));
  const absl::Span<std::byte> table(reinterpret_cast<std::byte*>(checksums.data()),
                                    checksums.size() * sizeof(uint64_t));
  if (extent.size < std::ssize(table)) return Damaged(path, "an extent is too short");
  RETURN_IF_ERROR(file->Read(extent.offset + extent.size - std::ssize(table), table));
  if (Hash(table) != extent.checksum)
    return Damaged(path, "it is cut short, or a checksum is wrong");
  int64_t offset = extent.offset;
  for (size_t first = 0; first < checksums.size(); ++first) {
    size_t end = first;
    while (end < checksums.size() && checksums[end] != kZerosChecksum) ++end;
    const auto stored = bytes.subspan(first * kExtentBlockBytes, (end - first) * kExtentBlockBytes);
    RETURN_IF_ERROR(file->Read(offset, stored));
    offset += std::ssize(stored);
    for (; first < end; ++first) {
      if (BlockChecksum(bytes.subspan(first * kExtentBlockBytes, kExtentBlockBytes)) !=
          checksums[first]) {
        return Damaged(path, "a block's checksum is wrong");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckExtents(const Folder& folder, std::vector<ExtentEntry> extents) {
  const auto place = [](const ExtentEntry& extent) {
    return std::pair(extent.file, extent.offset);
  };
  std::erase_if(extents,
                [](const ExtentEntry& extent) { return extent.file == 0 || extent.length == 0; });
  if (extents.empty()) return absl::OkStatus();
  std::ranges::sort(extents, {}, place);
  extents.erase(std::ranges::unique(extents, {}, place).begin(), extents.end());
  const int64_t longest = std::ranges::max(extents, {}, &ExtentEntry::length).length;
  const AlignedBuffer buffers[] = {AlignedBuffer(longest), AlignedBuffer(longest)};
  return InParallel(std::ssize(extents), std::size(buffers), [&](int64_t i, int worker) {
    return ReadExtent(folder, extents[i], buffers[worker].span());
  });
}

absl::StatusOr<std::vector<ExtentEntry>> WriteExtents(
    Folder& folder, TensorId tensor, int64_t tensor_bytes, int64_t extent_bytes,
    absl::FunctionRef<absl::Status(int64_t offset, absl::Span<std::byte> bytes, int worker)> read) {
  std::vector<ExtentEntry> extents(CeilDiv(tensor_bytes, extent_bytes));
  absl::Status status =
      InParallel(std::ssize(extents), kExtentWriters, [&](int64_t index, int worker) {
        ExtentFileWriter file(folder, /*is_large=*/tensor_bytes >= extent_bytes);
        ASSIGN_OR_RETURN(ExtentEntry extent,
                         file.Add(ExtentRange(index, extent_bytes, tensor_bytes),
                                  [&](int64_t offset, absl::Span<std::byte> bytes) {
                                    return read(offset, bytes, worker);
                                  }));
        RETURN_IF_ERROR(std::move(file).Finish());
        extent.tensor = tensor;
        extent.index = index;
        extents[index] = extent;
        return absl::OkStatus();
      });
  if (status.ok()) status = folder.files().SyncFolder(folder.data_path());
  if (status.ok()) return extents;
  DiscardExtents(folder, extents);
  return status;
}

absl::StatusOr<std::vector<ExtentEntry>> WritePacked(Folder& folder, int64_t extent_bytes,
                                                     absl::Span<const Bytes> parts) {
  std::vector<ExtentEntry> extents;
  absl::Cleanup discard = [&] { DiscardExtents(folder, extents); };
  while (extents.size() < parts.size()) {
    size_t end = extents.size();
    int64_t bytes = 0;
    do {
      bytes += std::ssize(parts[end++]);
    } while (end < parts.size() && bytes + std::ssize(parts[end]) <= extent_bytes);
    ExtentFileWriter file(folder, /*is_large=*/bytes >= extent_bytes / 2);
    while (extents.size() < end) {
      const Bytes part = parts[extents.size()];
      ASSIGN_OR_RETURN(
          const ExtentEntry extent,
          file.Add({0, std::ssize(part)}, [&](int64_t offset, absl::Span<std::byte> target) {
            std::memcpy(target.data(), part.data() + offset, target.size());
            return absl::OkStatus();
          }));
      extents.push_back(extent);
    }
    RETURN_IF_ERROR(std::move(file).Finish());
  }
  std::move(discard).Cancel();
  return extents;
}

void DiscardExtents(const Folder& folder, absl::Span<const ExtentEntry> extents) {
  FileId last = 0;
  for (const ExtentEntry& extent : extents) {
    if (extent.file != 0 && std::exchange(last, extent.file) != extent.file)
      folder.Discard(folder.DataPath(extent.file));
  }
}

}  // namespace tensorops::server
