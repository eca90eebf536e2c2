// Takes in tensors by way of the disk. See load_from_disk.h.
#pragma once

#include <memory>

#include "server/store/store_context.h"

namespace tensorops::server {

absl::StatusOr<std::unique_ptr<Importer>> OpenImport(StoreContext& store, bool overwrite,
                                                     const Caller& caller);

}  // namespace tensorops::server
