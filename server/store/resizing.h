// Changes the size of stored tensors' buffers.
//
// A buffer grows as soon as a write needs it to. It shrinks only later, since readers need the rows
// of a cut until that is durable.
#pragma once

#include "server/store/store_context.h"

namespace tensorops::server {

// The caller holds both kinds of lock on the tensor, exclusively. Only growth can fail.
absl::Status ResizeBuffer(StoreContext& store, Buffer& buffer, int64_t size);

// Gives back what these tensors' buffers have past their ends. The caller holds no lock.
void TrimBuffers(StoreContext& store, const Names& names, const Caller& caller);

}  // namespace tensorops::server
