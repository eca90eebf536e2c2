// Where the bytes of a durable tensor, or of a snapshot's tensor, are on disk.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "server/disk/entries.h"
#include "server/disk/log_format.h"

namespace tensorops::server {

struct DiskExtent {
  ExtentEntry stored;
  std::optional<LogMark> dirty_since;  // The first record that `stored` does not include.
  Position last_patched =
      0;  // The start of the last patch; 0 if it is unknown, or has been replaced.
};

struct DiskTensor {
  TensorEntry entry;
  int64_t bytes = 0;
  absl::flat_hash_map<int64_t, DiskExtent> extents;  // One that is missing is clean, and all zeros.
  std::shared_ptr<const Attributes> attributes;      // Null if there are none.

  Listing listing() const {
    return {entry.name, entry.type(), entry.version, false,
            attributes ? *attributes : Attributes()};
  }
};

using DiskTensors = absl::node_hash_map<TensorId, DiskTensor>;

inline int64_t HeapBytes(const Attributes& attributes) {
  return BytesIn(attributes) + std::ssize(attributes) * int64_t{sizeof(Attributes::value_type)};
}

// Roughly the heap that the records of those under a prefix take.
inline int64_t HeapBytes(const DiskTensors& tensors, const Name& prefix) {
  size_t bytes = 0;
  for (const auto& [id, tensor] : tensors) {
    if (!tensor.entry.name.starts_with(prefix)) continue;
    bytes += 2 * sizeof(tensor) + tensor.entry.name.size() +
             tensor.extents.capacity() * (sizeof(DiskExtent) + sizeof(int64_t));
    if (tensor.attributes) bytes += HeapBytes(*tensor.attributes);
  }
  return static_cast<int64_t>(bytes);
}

// The tensors under a prefix, as of one position in the log. Their dirty extents still need patches
// from before that position, until the snapshot has been folded.
struct DiskSnapshot {
  bool is_folded() const { return entry.replay_from == entry.position; }
  LogRange needed_log() const { return {entry.replay_from, entry.position}; }

  SnapshotEntry entry;  // With no name, it is a lease: it lasts only as long as its holder.
  DiskTensors tensors;
};

}  // namespace tensorops::server
