// Replays the log's patches, for a restart and for a snapshot alike.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <variant>

#include "server/disk/entry_file.h"

namespace tensorops::server {

// Keeps sums of sizes that were read from a file far from overflow.
inline bool IsPlausibleSize(int64_t size) { return size >= 0 && size >> 46 == 0; }

inline bool IsWellFormed(const PatchEntry& patch, int64_t extent_bytes) {
  const bool sizes_fit =
      patch.runs.empty()
          ? patch.run_bytes <= extent_bytes
          : SaturatingProduct(std::ssize(patch.offsets), patch.run_bytes) == std::ssize(patch.runs);
  return patch.run_bytes > 0 && sizes_fit && std::ranges::all_of(patch.offsets, IsPlausibleSize);
}

// Writes a well-formed patch. extent_of(index) gives the bytes of the tensor's extent, and what
// lies past their end is left out.
void WritePatch(const PatchEntry& patch, int64_t extent_bytes, const auto& extent_of) {
  constexpr size_t kRunsPrefetchedAhead = 8;
  const int shift = std::countr_zero(static_cast<uint64_t>(extent_bytes));
  const auto bytes_from = [&](int64_t offset) {
    const absl::Span<std::byte> extent = extent_of(offset >> shift);
    return extent.subspan(std::min<size_t>(offset & (extent_bytes - 1), extent.size()));
  };
  for (size_t i = 0; i < patch.offsets.size(); ++i) {
    const size_t ahead = std::min(i + kRunsPrefetchedAhead, patch.offsets.size() - 1);
    __builtin_prefetch(bytes_from(patch.offsets[ahead]).data(), /*for writing*/ 1);
    const int64_t offset = patch.offsets[i];
    const int64_t end = offset + patch.run_bytes;
    for (int64_t at = offset; at < end; at = ((at >> shift) + 1) << shift) {
      const absl::Span<std::byte> target = bytes_from(at).subspan(0, end - at);
      if (patch.runs.empty()) {
        std::ranges::fill(target, std::byte{0});
      } else if (!target.empty()) {
        std::memcpy(target.data(), &patch.runs[i * patch.run_bytes + (at - offset)], target.size());
      }
    }
  }
}

// Calls visit(patch, file) for an entry that is a patch, and for each patch of one that is a spill.
absl::Status ForEachPatch(const Entry& entry, const Folder& folder, const Path& source,
                          const auto& visit) {
  if (const auto* patch = std::get_if<PatchEntry>(&entry)) return visit(*patch, source);
  const auto* const spill = std::get_if<SpillEntry>(&entry);
  if (spill == nullptr) return absl::OkStatus();
  const Path path = folder.DataPath(spill->file);
  return ReadEntryFile(folder.files(), path, spill->file, [&](const Entry& spilled) {
    const auto* const patch = std::get_if<PatchEntry>(&spilled);
    return patch != nullptr ? visit(*patch, path) : Damaged(path, "an entry is not a patch");
  });
}

}  // namespace tensorops::server
