// Streams many tensors: the durable ones from a lease on the disk, and the others as downloads.
#pragma once

#include <memory>

#include "server/store/store_context.h"

namespace tensorops::server {

// `backend` is the store's own.
absl::StatusOr<std::unique_ptr<Exporter>> OpenExport(StoreContext& store, Backend& backend,
                                                     const Name& prefix, const Caller& caller);

}  // namespace tensorops::server
