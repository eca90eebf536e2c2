#include "server/store/resizing.h"

#include "core/base/status.h"

namespace tensorops::server {

absl::Status ResizeBuffer(StoreContext& store, Buffer& buffer, int64_t size) {
  for (;;) {
    store.prefaulter.pause().Lock();
    absl::Status status = store.downloads.Resize(buffer, size);
    store.prefaulter.pause().Unlock();
    if (!IsRetryLater(status) || !store.downloads.Shed(size - buffer.size())) return status;
  }
}

void TrimBuffers(StoreContext& store, const Names& names, const Caller& caller) {
  const StoredNames locked{.written = names};
  LockTable::Locks writers(store.writer_locks, {}, names);
  LockTable::Locks memory(store.memory_locks, {}, names);
  writers.AcquireRegardless(caller);
  const absl::StatusOr<bool> settled =
      store.catalog.AwaitSettled(store.catalog.Take(locked), {.will_block = caller.will_block});
  if (!settled.value_or(false)) return;
  memory.AcquireRegardless(caller);
  for (const auto& [name, state] : store.catalog.Take(locked)) {
    if (!state.visible) continue;
    const Tensor& tensor = state.visible.storage->tensor;
    ResizeBuffer(store, *tensor.buffer(), tensor.byte_size()).IgnoreError();
  }
}

}  // namespace tensorops::server
