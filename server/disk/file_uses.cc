#include "server/disk/file_uses.h"

#include <algorithm>
#include <ranges>

namespace tensorops::server {

void FileUses::Use(FileId file, int64_t offset, int64_t size, User user) {
  if (file == 0) return;
  const auto [uses, is_new] = files_.try_emplace(file);
  // A replay can drop a file and then meet it again, in a second rollback to one snapshot.
  const auto dropped =
      is_new ? std::ranges::find(garbage_.files, file, &std::pair<FileId, int64_t>::first)
             : garbage_.files.end();
  if (dropped != garbage_.files.end()) {
    uses->second.size = dropped->second;
    garbage_.bytes -= dropped->second;
    garbage_.files.erase(dropped);
  }
  uses->second.used[user] += size;
  SetSize(file, offset + size);
}

void FileUses::SetSize(FileId file, int64_t size) {
  Uses& uses = files_.at(file);
  bytes_ += std::max<int64_t>(size - uses.size, 0);
  uses.size = std::max(uses.size, size);
}

void FileUses::Release(FileId file, int64_t size, User user) {
  const auto found = files_.find(file);
  if (found == files_.end()) return;
  Uses& uses = found->second;
  uses.used[user] -= size;
  if (uses.used[kTensors] > 0 || uses.used[kSnapshots] > 0) return;
  garbage_.files.emplace_back(file, uses.size);
  garbage_.bytes += uses.size;
  files_.erase(found);
}

std::vector<FileId> FileUses::InUse() const {
  return std::ranges::to<std::vector>(files_ | std::views::keys);
}

FileId FileUses::MostWasteful(int64_t allowed_bytes) const {
  int64_t size = 0;
  int64_t wasted = 0;
  std::pair<int64_t, FileId> worst;
  for (const auto& [file, uses] : files_) {
    const int64_t unused = uses.size - uses.used[kTensors];
    // A file of one extent wastes only the padding of its last block.
    if (unused < kDiskBlockBytes || uses.used[kSnapshots] > 0) continue;
    size += uses.size;
    wasted += unused;
    worst = std::max(worst, {unused, file});
  }
  return wasted > std::max(allowed_bytes, size / 3) ? worst.second : 0;
}

Garbage FileUses::TakeGarbage() {
  bytes_ -= garbage_.bytes;
  return std::exchange(garbage_, {});
}

void FileUses::AddGarbage(const Garbage& garbage) {
  garbage_.files.append_range(garbage.files);
  garbage_.bytes += garbage.bytes;
  bytes_ += garbage.bytes;
}

}  // namespace tensorops::server
