// Runs a request that writes nothing. It sees every durable commit whole, and no other.
//
// Memory is ahead of that wherever a pending commit has written, and behind it wherever a whole
// update has not been applied yet. While either is so, the run reports what it is about to read.
#pragma once

#include "absl/status/statusor.h"
#include "server/store/store_context.h"

namespace tensorops::server {

absl::StatusOr<Reply> RunRead(StoreContext& store, const Attempt& attempt);

// CheckpointSource::ReadDurable.
bool ReadForCheckpoint(StoreContext& store, TensorId tensor, int64_t offset,
                       absl::Span<std::byte> bytes);

}  // namespace tensorops::server
