// Runs renames, and the requests about snapshots. A failure has changed nothing, unless its outcome
// says that it is unknown.
#pragma once

#include "server/store/store_context.h"

namespace tensorops::server {

// `id` is null, or the entry to record the write by.
absl::Status RunCatalogChange(StoreContext& store, const CatalogChange& change,
                              const Versions& if_versions, const RequestEntry* id,
                              const Caller& caller);

}  // namespace tensorops::server
