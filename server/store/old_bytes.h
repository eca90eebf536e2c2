// Gives a reader the bytes that pending commits have overwritten, from their undo logs, so that it
// need not wait for their sync.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "server/store/catalog.h"

namespace tensorops::server {

// For one read of a name's visible tensor, whose memory lock the caller holds.
class OldBytes {
 public:
  // The read is of `run_bytes` from each offset.
  OldBytes(const NameState& state, absl::Span<const int64_t> offsets, int64_t run_bytes);

  // Whether a pending commit has changed the visible tensor's memory at all.
  static bool AnyIn(const NameState& state);

  // Whether one has changed a byte that is read.
  bool AnyAreRead() const;

  // Copies what is read, as it was before the pending commits. The byte at `origin` goes to
  // `target`.
  void CopyTo(std::byte* target, int64_t origin) const;

 private:
  // Visits the parts of the read that were overwritten, with the newest write first.
  void ForEachOverwritten(absl::FunctionRef<void(int64_t offset, Bytes old)> visit) const;

  const NameState& state_;
  absl::InlinedVector<int64_t, 16> offsets_;  // Sorted, and each once.
  const int64_t run_bytes_;
};

// Returns address space as large as a tensor, whose pages take memory only once they are written.
// It is null if the system refuses.
BufferPtr MapSparseBuffer(int64_t size);

}  // namespace tensorops::server
