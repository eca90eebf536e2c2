// What the store remembers of a write with an id, so that it can answer a repeat.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "server/disk/entries.h"

namespace tensorops::server {

struct AppliedWrite {
  static constexpr Position kNotLogged = 0;  // It wrote only ephemeral tensors.
  static constexpr Position kRecovered = 1;

  // Whether a manifest as of `end` must hold it.
  bool IsLoggedBefore(Position end) const { return position != kNotLogged && position <= end; }

  // The heap that it takes as the value of a tree, whose nodes are at least half full.
  int64_t HeapBytes() const {
    return static_cast<int64_t>(2 * (sizeof(*this) + 3 * sizeof(uint64_t)) +
                                versions.size() * sizeof(Version));
  }

  uint64_t fingerprint = 0;
  int64_t micros = 0;
  absl::InlinedVector<Version, 2> versions;
  Position position = kNotLogged;  // The end of its record. A repeat waits for that to be durable.
};

}  // namespace tensorops::server
