#include "server/disk/inventory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <utility>
#include <variant>

#include "server/disk/patches.h"

namespace tensorops::server {
namespace {

// Unset if the entry does not describe a tensor that can be stored.
std::optional<int64_t> BytesOfSound(const TensorEntry& entry) {
  if (entry.id == 0 || entry.version == kAbsent || !CheckStoredName("name", entry.name).ok() ||
      entry.dtype - 1 >= kDtypes.size()) {
    return std::nullopt;
  }
  const int64_t bytes = ByteSize(entry.type()).value_or(-1);
  return IsPlausibleSize(bytes) ? std::optional(bytes) : std::nullopt;
}

bool FitsExtents(const ExtentEntry& stored, int64_t extent_bytes) {
  return IsPlausibleSize(stored.offset) && IsPlausibleSize(stored.size) &&
         IsPlausibleSize(SaturatingProduct(std::max<int64_t>(stored.index, 0), extent_bytes)) &&
         stored.index >= 0 && stored.length >= 0 && stored.length <= extent_bytes &&
         (stored.file == 0) == (stored.size == 0);
}

// Unset for an entry that does not change one tensor. Patches are noted apart.
std::optional<TensorId> ChangedTensor(const Entry& entry) {
  return std::visit(
      [](const auto& typed) -> std::optional<TensorId> {
        if constexpr (requires { typed.tensor; } &&
                      !std::is_same_v<decltype(typed), const PatchEntry&>) {
          return typed.tensor;
        } else {
          return std::nullopt;
        }
      },
      entry);
}

bool IsNeeded(const SpillEntry& spill, const NeededLog& needed) {
  return needed.Overlaps({spill.position, spill.position + 1});
}

void ListTensors(const DiskTensors& tensors, bool of_snapshot, std::vector<Entry>& entries) {
  for (const auto& [id, tensor] : tensors) {
    entries.emplace_back(tensor.entry);
    if (tensor.attributes) entries.emplace_back(AttributesEntry::Of(id, *tensor.attributes));
    for (const auto& [index, extent] : tensor.extents) {
      ExtentEntry stored = extent.stored;
      stored.tensor = id;
      stored.index = index;
      stored.unfolded = of_snapshot && extent.dirty_since ? 1 : 0;
      if (stored.position > 0 || stored.unfolded != 0) entries.emplace_back(stored);
    }
  }
}

}  // namespace

bool Inventory::Apply(const Entry& entry, LogMark record) {
  const bool in_manifest = record.position == 0;
  DiskSnapshot* const snapshot =
      in_manifest && !snapshots_.empty() ? snapshots_.back().get() : nullptr;
  if (ChangedTensor(entry)) return Change(entry, record, snapshot);
  if (const auto* tensor = std::get_if<TensorEntry>(&entry))
    return Add(*tensor, snapshot != nullptr ? snapshot->tensors : tensors_);
  if (const auto* spill = std::get_if<SpillEntry>(&entry)) {
    if (spill->file == 0 || spill->size == 0 || !IsPlausibleSize(spill->size)) return false;
    files_.Use(spill->file, 0, spill->size, FileUses::kTensors);
    spills_.push_back({spill->file, spill->size, in_manifest ? spill->position : record.position});
  } else if (const auto* ceiling = std::get_if<CeilingEntry>(&entry)) {
    ceiling_ = std::max(ceiling_, ceiling->ceiling);
  } else if (const auto* added = std::get_if<SnapshotEntry>(&entry)) {
    if (added->name.empty() || FindSnapshot(added->name) || added->replay_from > added->position)
      return false;
    if (in_manifest) {
      snapshots_.push_back(std::make_shared<DiskSnapshot>(*added));
    } else {
      AddSnapshot({added->name, added->prefix, added->micros, record.position});
    }
  } else if (const auto* dropped = std::get_if<DropSnapshotEntry>(&entry)) {
    const auto found = FindSnapshot(dropped->name);
    if (found == nullptr) return false;
    DropSnapshot(*found);
  }
  return true;
}

bool Inventory::Add(const TensorEntry& entry, DiskTensors& tensors) {
  const std::optional<int64_t> bytes = BytesOfSound(entry);
  if (!bytes || !tensors.try_emplace(entry.id, DiskTensor{entry, *bytes}).second) return false;
  if (&tensors == &tensors_) tensor_bytes_ += *bytes;
  return true;
}

bool Inventory::Change(const Entry& entry, LogMark record, DiskSnapshot* snapshot) {
  DiskTensors& tensors = snapshot != nullptr ? snapshot->tensors : tensors_;
  const auto found = tensors.find(*ChangedTensor(entry));
  if (found == tensors.end()) return false;
  DiskTensor& tensor = found->second;
  if (const auto* given = std::get_if<ExtentEntry>(&entry)) {
    if (!FitsExtents(*given, extent_bytes_)) return false;
    ExtentEntry stored = *given;
    if (stored.position == 0) stored.position = record.position + 1;
    DiskExtent& extent = tensor.extents[stored.index];
    extent.last_patched = 0;
    Replace(extent, stored, snapshot != nullptr ? FileUses::kSnapshots : FileUses::kTensors);
    if (snapshot != nullptr && stored.unfolded != 0)
      extent.dirty_since = {snapshot->entry.replay_from};
    return true;
  }
  if (const auto* given = std::get_if<AttributesEntry>(&entry)) {
    std::optional<Attributes> attributes = given->attributes();
    if (!attributes) return false;
    tensor.attributes =
        attributes->empty() ? nullptr : std::make_shared<Attributes>(*std::move(attributes));
    return true;
  }
  if (snapshot != nullptr) return false;
  if (const auto* resize = std::get_if<ResizeEntry>(&entry))
    return Resize(tensor, resize->rows, record);
  if (const auto* version = std::get_if<VersionEntry>(&entry)) {
    tensor.entry.version = version->version;
  } else if (const auto* rename = std::get_if<RenameEntry>(&entry)) {
    tensor.entry.name = rename->name;
    return BytesOfSound(tensor.entry).has_value();
  } else {
    ReleaseExtents(tensor, FileUses::kTensors);
    tensor_bytes_ -= tensor.bytes;
    tensors_.erase(found);
  }
  return true;
}

bool Inventory::Resize(DiskTensor& tensor, int64_t rows, LogMark record) {
  if (tensor.entry.shape.empty()) return false;
  tensor.entry.shape[0] = rows;
  const std::optional<int64_t> bytes = BytesOfSound(tensor.entry);
  if (!bytes) return false;
  if (*bytes < tensor.bytes) {
    // These stay as extents of zeros, whose position keeps a replay from applying older patches.
    for (auto& [index, extent] : tensor.extents) {
      if (index * extent_bytes_ < *bytes) continue;
      extent.last_patched = 0;
      Replace(extent, {.position = record.position + 1}, FileUses::kTensors);
    }
  }
  tensor_bytes_ += *bytes - std::exchange(tensor.bytes, *bytes);
  return true;
}

void Inventory::Replace(DiskExtent& extent, const ExtentEntry& stored, FileUses::User user) {
  files_.Use(stored.file, stored.offset, stored.size, user);
  files_.Release(extent.stored.file, extent.stored.size, user);
  extent.stored = stored;
  if (extent.last_patched < stored.position) extent.dirty_since.reset();
}

void Inventory::ReleaseExtents(const DiskTensor& tensor, FileUses::User user) {
  for (const auto& [index, extent] : tensor.extents)
    files_.Release(extent.stored.file, extent.stored.size, user);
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
      DiskExtent& extent = extents[index];
      if (record.position < extent.stored.position) continue;
      if (!extent.dirty_since) extent.dirty_since = record;
      extent.last_patched = record.position;
    }
  }
}

void Inventory::Install(absl::Span<const Candidate> chosen, absl::Span<const ExtentEntry> copies,
                        LogMark mark) {
  // The copies share a file, which must not look unused before all of them have been counted.
  for (const ExtentEntry& copy : copies)
    files_.Use(copy.file, copy.offset, copy.size, FileUses::kTensors);
  for (auto [candidate, copy] : std::views::zip(chosen, copies)) {
    const auto tensor = tensors_.find(candidate.tensor);
    DiskExtent* const extent =
        tensor == tensors_.end() ? nullptr : &tensor->second.extents[candidate.index];
    if (extent != nullptr && extent->stored.position == candidate.stored_position) {
      ExtentEntry stored = copy;
      stored.position = mark.position;
      Replace(*extent, stored, FileUses::kTensors);
      if (extent->dirty_since) extent->dirty_since = mark;
    }
    files_.Release(copy.file, copy.size, FileUses::kTensors);
  }
}

void Inventory::InstallFolded(DiskSnapshot& snapshot, absl::Span<const ExtentEntry> copies) {
  for (const ExtentEntry& copy : copies)
    files_.Use(copy.file, copy.offset, copy.size, FileUses::kSnapshots);
  for (ExtentEntry copy : copies) {
    copy.position = snapshot.entry.position;
    if (const auto tensor = snapshot.tensors.find(copy.tensor); tensor != snapshot.tensors.end()) {
      Replace(tensor->second.extents[copy.index], copy, FileUses::kSnapshots);
    }
    files_.Release(copy.file, copy.size, FileUses::kSnapshots);
  }
}

void Inventory::ShareExtents(DiskSnapshot& snapshot) {
  std::vector<const DiskTensors*> others = {&tensors_};
  for (const auto& other : snapshots_) others.push_back(&other->tensors);
  for (auto& [id, tensor] : snapshot.tensors) {
    for (const DiskTensors* other : others) {
      const auto same = other->find(id);
      if (same == other->end() || &same->second == &tensor) continue;
      for (auto& [index, extent] : tensor.extents) {
        if (!extent.dirty_since || extent.last_patched == 0) continue;
        const auto found = same->second.extents.find(index);
        if (found == same->second.extents.end() || found->second.dirty_since ||
            found->second.last_patched != extent.last_patched)
          continue;
        Replace(extent, found->second.stored, FileUses::kSnapshots);
      }
    }
  }
}

std::shared_ptr<DiskSnapshot> Inventory::AddSnapshot(SnapshotEntry entry) {
  entry.replay_from = entry.position;
  DiskSnapshot& snapshot =
      *snapshots_.emplace_back(std::make_shared<DiskSnapshot>(std::move(entry)));
  Position& replay_from = snapshot.entry.replay_from;
  for (const auto& [id, tensor] : tensors_) {
    if (!tensor.entry.name.starts_with(snapshot.entry.prefix)) continue;
    snapshot.tensors.emplace(id, tensor);
    for (const auto& [index, extent] : tensor.extents) {
      files_.Use(extent.stored.file, extent.stored.offset, extent.stored.size,
                 FileUses::kSnapshots);
      if (extent.dirty_since) replay_from = std::min(replay_from, extent.dirty_since->position);
    }
  }
  return snapshots_.back();
}

void Inventory::DropSnapshot(const DiskSnapshot& snapshot) {
  const auto found = std::ranges::find(snapshots_, &snapshot, &std::shared_ptr<DiskSnapshot>::get);
  for (const auto& [id, tensor] : snapshot.tensors) ReleaseExtents(tensor, FileUses::kSnapshots);
  // Whoever still has it finds nothing left to do.
  (*found)->tensors.clear();
  (*found)->entry.replay_from = snapshot.entry.position;
  snapshots_.erase(found);
}

std::shared_ptr<DiskSnapshot> Inventory::FindSnapshot(absl::string_view name) const {
  const auto found = std::ranges::find_if(snapshots_, [&](const auto& snapshot) {
    return !name.empty() && snapshot->entry.name == name;
  });
  return found == snapshots_.end() ? nullptr : *found;
}

const DiskTensor* Inventory::Find(TensorId tensor) const {
  const auto found = tensors_.find(tensor);
  return found == tensors_.end() ? nullptr : &found->second;
}

Inventory::Candidate Inventory::CandidateOf(const DiskTensor& tensor, int64_t index,
                                            const DiskExtent& extent) const {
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

NeededLog Inventory::NeededLogAt(LogMark end) const {
  NeededLog needed{OldestDirty().value_or(end).position};
  for (const auto& snapshot : snapshots_) {
    if (!snapshot->is_folded()) needed.earlier.push_back(snapshot->needed_log());
  }
  return needed;
}

std::vector<Inventory::Candidate> Inventory::ExtentsToCompact(int64_t allowed_bytes) const {
  std::vector<Candidate> extents;
  const FileId file = files_.MostWasteful(allowed_bytes);
  if (file == 0) return extents;
  for (const auto& [id, tensor] : tensors_) {
    for (const auto& [index, extent] : tensor.extents) {
      if (extent.stored.file == file) extents.push_back(CandidateOf(tensor, index, extent));
    }
  }
  return extents;
}

std::vector<Entry> Inventory::Entries(Position replay_from) const {
  std::vector<Entry> entries = {CeilingEntry{ceiling_}};
  for (const SpillEntry& spill : spills_) {
    if (spill.position < replay_from) entries.emplace_back(spill);
  }
  ListTensors(tensors_, /*of_snapshot=*/false, entries);
  for (const auto& snapshot : snapshots_) {
    if (snapshot->entry.name.empty()) continue;
    entries.emplace_back(snapshot->entry);
    ListTensors(snapshot->tensors, /*of_snapshot=*/true, entries);
  }
  return entries;
}

int64_t Inventory::UnneededSpillBytes(const NeededLog& needed) const {
  int64_t bytes = 0;
  for (const SpillEntry& spill : spills_) bytes += IsNeeded(spill, needed) ? 0 : spill.size;
  return bytes;
}

void Inventory::DropUnneededSpills(const NeededLog& needed) {
  std::erase_if(spills_, [&](const SpillEntry& spill) {
    if (IsNeeded(spill, needed)) return false;
    files_.Release(spill.file, spill.size, FileUses::kTensors);
    return true;
  });
}

}  // namespace tensorops::server
