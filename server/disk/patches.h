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

// The part of one of a patch's runs that lies in one extent.
struct PatchPart {
  // What lies past the end of `extent` is left out.
  void WriteTo(absl::Span<std::byte> extent) const {
    if (offset >= std::ssize(extent)) return;
    const absl::Span<std::byte> target = extent.subspan(offset, size);
    bytes == nullptr ? std::memset(target.data(), 0, target.size())
                     : std::memcpy(target.data(), bytes, target.size());
  }

  size_t run = 0;
  int64_t index = 0;
  int64_t offset = 0;  // In the extent.
  int64_t size = 0;
  const std::byte* bytes = nullptr;  // Null for zeros.
};

// `patch` is well formed.
void ForEachPart(const PatchEntry& patch, int64_t extent_bytes, const auto& visit) {
  const int shift = std::countr_zero(static_cast<uint64_t>(extent_bytes));
  for (size_t run = 0; run < patch.offsets.size(); ++run) {
    const int64_t start = patch.offsets[run];
    for (int64_t at = start, end = 0; at < start + patch.run_bytes; at = end) {
      end = std::min(start + patch.run_bytes, ((at >> shift) + 1) << shift);
      const std::byte* const bytes =
          patch.runs.empty() ? nullptr : &patch.runs[run * patch.run_bytes + (at - start)];
      visit(PatchPart{run, at >> shift, at & (extent_bytes - 1), end - at, bytes});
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
