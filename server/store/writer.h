// Runs the requests that change stored tensors. A failure has changed nothing, unless its outcome
// says that it is unknown. `id` is null, or the entry to record the write by.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/program/whole_update.h"
#include "server/store/store_context.h"

namespace tensorops::server {

absl::StatusOr<Reply> RunWrite(StoreContext& store, const Attempt& attempt, const RequestEntry* id);

// Deletes the one written name. It takes no memory, so that it can free some when none is left.
absl::Status RunDelete(StoreContext& store, const StoredNames& names, const Versions& if_versions,
                       const RequestEntry* id, const Caller& caller);

// Recognises a request that is best run as a BandedUpdate. `find` gives the stored tensors.
std::optional<WholeUpdate> AsBandedUpdate(const StoreContext& store, const Program& program,
                                          absl::Span<const NamedTensor> inputs, Lookup find);

}  // namespace tensorops::server
