#include "server/disk/entry_file.h"

#include <utility>
#include <vector>

#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr size_t kFullBlockBytes = 256 << 10;
constexpr uint64_t kMostBlockBytes = 64 << 20;

struct BlockHeader {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

}  // namespace

absl::StatusOr<EntryFileWriter> EntryFileWriter::Create(Folder& folder, const Path& path,
                                                        FileId id) {
  EntryFileWriter file;
  ASSIGN_OR_RETURN(file.writer_, FileWriter::Create(folder, path));
  file.checksum_ = id;
  return file;
}

absl::Status EntryFileWriter::Add(const Entry& entry) {
  AppendEntry(entry, block_);
  return WriteBlockIfFull();
}

absl::Status EntryFileWriter::Add(const LivePatch& patch) {
  patch.Encode([&](Bytes bytes) {
    block_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return WriteBlockIfFull();
}

absl::Status EntryFileWriter::WriteBlockIfFull() {
  return block_.size() < kFullBlockBytes ? absl::OkStatus() : WriteBlock();
}

absl::Status EntryFileWriter::WriteBlock() {
  checksum_ = Hash(AsBytes(block_), checksum_);
  const BlockHeader header{block_.size(), checksum_};
  RETURN_IF_ERROR(writer_->Append(BytesOf(absl::MakeSpan(&header, 1))));
  RETURN_IF_ERROR(writer_->Append(AsBytes(block_)));
  block_.clear();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> EntryFileWriter::Finish() && {
  if (!block_.empty()) RETURN_IF_ERROR(WriteBlock());
  RETURN_IF_ERROR(WriteBlock());
  RETURN_IF_ERROR(writer_->Finish());
  writer_->Keep();
  return std::exchange(writer_, nullptr)->size();
}

absl::Status ReadEntryFile(FileSystem& files, const Path& path, FileId id, EntryVisitor visit) {
  ASSIGN_OR_RETURN(const std::unique_ptr<File> file, OpenNeeded(files, path));
  ASSIGN_OR_RETURN(const int64_t size, file->Size());
  std::vector<std::byte> block;
  uint64_t checksum = id;
  for (int64_t offset = 0;; offset += std::ssize(block)) {
    BlockHeader header;
    RETURN_IF_ERROR(file->Read(offset, {reinterpret_cast<std::byte*>(&header), sizeof(header)}));
    offset += sizeof(header);
    if (header.size > kMostBlockBytes || std::cmp_greater(offset + header.size, size)) {
      return Damaged(path, "it is cut short, or a size is wrong");
    }
    block.resize(header.size);
    RETURN_IF_ERROR(file->Read(offset, absl::MakeSpan(block)));
    checksum = Hash(block, checksum);
    if (checksum != header.checksum) return Damaged(path, "a checksum is wrong");
    if (block.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(ForEachEntry(block, path, visit));
  }
}

}  // namespace tensorops::server
