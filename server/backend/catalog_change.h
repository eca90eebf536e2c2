// The changes of ChangeCatalog, and what is known of a snapshot. service.proto explains each field.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "core/ops/signature.h"

namespace tensorops::server {

inline constexpr int kMaxSnapshots = 256;

struct Rename {
  std::vector<std::pair<Name, Name>> names;
};

// Prefixes have their "@".
struct CreateSnapshot {
  std::string name;
  Name prefix;
};

struct DeleteSnapshot {
  std::string name;
};

struct Rollback {
  std::string snapshot;
};

struct CloneSnapshot {
  std::string snapshot;
  Name prefix;
};

using CatalogChange = std::variant<Rename, CreateSnapshot, DeleteSnapshot, Rollback, CloneSnapshot>;

struct SnapshotListing {
  std::string name;
  Name prefix;
  absl::Time time;
  int64_t tensors = 0;
  int64_t bytes = 0;
  int64_t held_bytes = 0;
};

}  // namespace tensorops::server
