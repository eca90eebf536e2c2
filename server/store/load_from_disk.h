// Stores tensors whose bytes are on disk already, for a rollback, a clone or an import.
//
// They are committed first, and then read over the memory of the tensors that they replace, while
// requests for those wait. So no tensor is ever in memory twice.
#pragma once

#include <memory>
#include <vector>

#include "server/store/store_context.h"

namespace tensorops::server {

struct TensorOnDisk {
  Listing listing;                   // Its attributes are in `storage`.
  std::shared_ptr<Storage> storage;  // From Storage::For.
  std::vector<ExtentEntry> extents;  // All of them, in order, and known to be sound.
};

// It is one atomic write. No two tensors have one name.
absl::Status LoadFromDisk(StoreContext& store, std::vector<TensorOnDisk> tensors, bool overwrite,
                          const Versions& if_versions, const RequestEntry* id,
                          const Caller& caller);

absl::Status NameIsTaken(const Name& name);

}  // namespace tensorops::server
