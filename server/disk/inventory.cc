#include "server/disk/inventory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <utility>
#include <variant>

namespace tensorops::server {
namespace {

// Keeps sums of sizes that were read from a file far from overflow.
bool IsPlausibleSize(int64_t size) { return size >= 0 && size >> 46 == 0; }

}  // namespace

bool Inventory::Apply(const Entry& entry, LogMark record) {
  if (const auto* tensor = std::get_if<TensorEntry>(&entry)) return Add(*tensor);
  if (const auto* drop = std::get_if<DropEntry>(&entry)) return Drop(drop->tensor);
  if (const auto* version = std::get_if<VersionEntry>(&entry)) {
    const auto found = tensors_.find(version->tensor);
    if (found == tensors_.end()) return false;
    found->second.entry.version = version->version;
  } else if (const auto* extent = std::get_if<ExtentEntry>(&entry)) {
    ExtentEntry stored = *extent;
    if (stored.position == 0) stored.position = record.position + 1;
    if (!IsPlausibleSize(stored.offset) || !IsPlausibleSize(stored.size)) return false;
    Use(stored.file, stored.offset, stored.size);
    return Replace(stored);
  } else if (const auto* spill = std::get_if<SpillEntry>(&entry)) {
    if (spill->file == 0 || spill->size == 0 || !IsPlausibleSize(spill->size)) return false;
    Use(spill->file, 0, spill->size);
    spills_.push_back({record.position, *spill});
  } else if (const auto* ceiling = std::get_if<CeilingEntry>(&entry)) {
    ceiling_ = std::max(ceiling_, ceiling->ceiling);
  }
  return true;
}

bool Inventory::Add(const TensorEntry& entry) {
  if (entry.id == 0 || entry.version == kAbsent || !CheckStoredName("name", entry.name).ok() ||
      entry.dtype - 1 >= kDtypes.size()) {
    return false;
  }
  const absl::StatusOr<int64_t> bytes = ByteSize(entry.type());
  if (!bytes.ok() || !IsPlausibleSize(*bytes) ||
      !tensors_.try_emplace(entry.id, StoredExtents{entry, *bytes}).second)
    return false;
  tensor_bytes_ += *bytes;
  return true;
}

bool Inventory::Drop(TensorId tensor) {
  const auto found = tensors_.find(tensor);
  if (found == tensors_.end()) return false;
  for (const auto& [index, extent] : found->second.extents)
    Release(extent.stored.file, extent.stored.size);
  tensor_bytes_ -= found->second.bytes;
  tensors_.erase(found);
  return true;
}

bool Inventory::Replace(const ExtentEntry& stored) {
  const auto found = tensors_.find(stored.tensor);
  if (found == tensors_.end() || stored.index < 0 ||
      stored.index >= CeilDiv(found->second.bytes, extent_bytes_) ||
      (stored.file == 0) != (stored.size == 0)) {
    return false;
  }
  Extent& extent = found->second.extents[stored.index];
  Release(extent.stored.file, extent.stored.size);
  extent.stored = stored;
  if (extent.last_patched < stored.position) extent.dirty_since.reset();
  return true;
}

void Inventory::NotePatch(TensorId tensor, absl::Span<const int64_t> offsets, Range run,
                          LogMark record) {
  auto& extents = tensors_.at(tensor).extents;
  const int shift = std::countr_zero(static_cast<uint64_t>(extent_bytes_));
  // Most runs lie in an extent that has been noted already, and this spares them the lookup.
  std::array<int64_t, 512> noted;
  noted.fill(-1);
  for (const int64_t offset : offsets) {
    for (int64_t index = (offset + run.begin) >> shift; index <= (offset + run.end - 1) >> shift;
         ++index) {
      if (std::exchange(noted[index % noted.size()], index) == index) continue;
      Extent& extent = extents[index];
      if (record.position < extent.stored.position) continue;
      if (!extent.dirty_since) extent.dirty_since = record;
      extent.last_patched = record.position;
    }
  }
}

void Inventory::Install(absl::Span<const Candidate> chosen, absl::Span<const ExtentEntry> copies,
                        LogMark mark) {
  // The copies share a file, which must not look unused before all of them have been counted.
  for (const ExtentEntry& copy : copies) Use(copy.file, copy.offset, copy.size);
  for (auto [candidate, copy] : std::views::zip(chosen, copies)) {
    const auto tensor = tensors_.find(candidate.tensor);
    if (tensor == tensors_.end() ||
        tensor->second.extents[candidate.index].stored.position != candidate.stored_position) {
      Release(copy.file, copy.size);
      continue;
    }
    ExtentEntry stored = copy;
    stored.tensor = candidate.tensor;
    stored.index = candidate.index;
    stored.position = mark.position;
    Replace(stored);
    Extent& extent = tensor->second.extents[candidate.index];
    if (extent.dirty_since) extent.dirty_since = mark;
  }
}

void Inventory::Use(FileId file, int64_t offset, int64_t size) {
  if (file == 0) return;
  files_[file].used += size;
  SetFileSize(file, offset + size);
}

void Inventory::SetFileSize(FileId file, int64_t size) {
  FileUse& use = files_.at(file);
  file_bytes_ += std::max<int64_t>(size - use.size, 0);
  use.size = std::max(use.size, size);
}

void Inventory::Release(FileId file, int64_t size) {
  const auto found = files_.find(file);
  if (found == files_.end() || (found->second.used -= size) > 0) return;
  garbage_.files.emplace_back(file, found->second.size);
  garbage_.bytes += found->second.size;
  files_.erase(found);
}

const Inventory::StoredExtents* Inventory::Find(TensorId tensor) const {
  const auto found = tensors_.find(tensor);
  return found == tensors_.end() ? nullptr : &found->second;
}

std::vector<FileId> Inventory::FilesInUse() const {
  return std::ranges::to<std::vector>(files_ | std::views::keys);
}

Inventory::Candidate Inventory::CandidateOf(const StoredExtents& tensor, int64_t index,
                                            const Extent& extent) const {
  return {tensor.entry.id, index, ExtentRange(index, extent_bytes_, tensor.bytes).size(),
          extent.dirty_since.value_or(LogMark()).volume, extent.stored.position};
}

std::vector<Inventory::Candidate> Inventory::DirtyExtents() const {
  std::vector<Candidate> dirty;
  for (const auto& [id, tensor] : tensors_) {
    for (const auto& [index, extent] : tensor.extents) {
      if (extent.dirty_since) dirty.push_back(CandidateOf(tensor, index, extent));
    }
  }
  return dirty;
}

std::optional<LogMark> Inventory::OldestDirty() const {
  std::optional<LogMark> oldest;
  for (const auto& [id, tensor] : tensors_) {
    for (const auto& [index, extent] : tensor.extents) {
      const std::optional<LogMark>& since = extent.dirty_since;
      if (since && (!oldest || since->position < oldest->position)) oldest = since;
    }
  }
  return oldest;
}

std::vector<Inventory::Candidate> Inventory::ExtentsToCompact(int64_t allowed_bytes) const {
  int64_t size = 0;
  int64_t wasted = 0;
  std::pair<int64_t, FileId> worst;
  for (const auto& [file, use] : files_) {
    // A file of one extent wastes only the padding of its last block.
    if (use.size - use.used < kDiskBlockBytes) continue;
    size += use.size;
    wasted += use.size - use.used;
    worst = std::max(worst, {use.size - use.used, file});
  }
  std::vector<Candidate> extents;
  if (wasted <= std::max(allowed_bytes, size / 3)) return extents;
  for (const auto& [id, tensor] : tensors_) {
    for (const auto& [index, extent] : tensor.extents) {
      if (extent.stored.file == worst.second) extents.push_back(CandidateOf(tensor, index, extent));
    }
  }
  return extents;
}

std::vector<Entry> Inventory::Entries() const {
  std::vector<Entry> entries = {CeilingEntry{ceiling_}};
  for (const auto& [id, tensor] : tensors_) {
    entries.emplace_back(tensor.entry);
    for (const auto& [index, extent] : tensor.extents) {
      if (extent.stored.position > 0) entries.emplace_back(extent.stored);
    }
  }
  return entries;
}

int64_t Inventory::SpilledBytesBefore(Position position) const {
  int64_t bytes = 0;
  for (const Spill& spill : spills_) bytes += spill.position < position ? spill.entry.size : 0;
  return bytes;
}

void Inventory::DropSpillsBefore(Position position) {
  for (; !spills_.empty() && spills_.front().position < position; spills_.pop_front()) {
    Release(spills_.front().entry.file, spills_.front().entry.size);
  }
}

Inventory::Garbage Inventory::TakeGarbage() {
  file_bytes_ -= garbage_.bytes;
  return std::exchange(garbage_, {});
}

void Inventory::ReturnGarbage(const Garbage& garbage) {
  garbage_.files.append_range(garbage.files);
  garbage_.bytes += garbage.bytes;
  file_bytes_ += garbage.bytes;
}

}  // namespace tensorops::server
