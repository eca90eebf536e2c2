// Downloads of stored tensors that see one version, and hold no lock while they wait for the peer.
//
// A download copies out a block at a time. Before a writer changes pages that a download has still
// to send, it saves them for it. When memory runs out, the download gives way and not the write.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/tensor/memory_pool.h"
#include "server/backend/backend.h"

namespace tensorops::server {

// Must outlive its downloads.
class Downloads {
 public:
  static constexpr int64_t kBlockBytes = 1 << 20;

  // What an open download sets aside: a block on its way out, and the next.
  static constexpr int64_t kReservedBytes = 2 * kBlockBytes;

  explicit Downloads(MemoryPool& pool) : pool_(pool) {}

  // `tensor` is contiguous, and the caller holds a lock on the stored tensor that it lies in.
  absl::StatusOr<std::shared_ptr<BlockSource>> Open(const Tensor& tensor, Allocator& allocator);

  // The caller of these is the buffer's only writer.
  bool AnyOf(const Buffer& buffer) const;
  void BeforeWrite(const Buffer& buffer, absl::Span<const int64_t> offsets, int64_t run_bytes);
  // Calls Buffer::Resize while no download is copying, after saving what a cut would take from
  // them.
  absl::Status Resize(Buffer& buffer, int64_t size);
  // The buffer is no longer stored, so only its downloads keep it.
  void Retire(const Buffer& buffer);

  // Aborts the download that holds the most old bytes. False, with none aborted, if even aborting
  // all that hold some would not make room for `size` bytes.
  bool Shed(int64_t size);

 private:
  class Download;
  using Group = std::vector<std::shared_ptr<Download>>;

  Group GroupOf(const Buffer& buffer) const;
  void Close(const Buffer* buffer, const Download* download);

  MemoryPool& pool_;
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<const Buffer*, Group> open_ ABSL_GUARDED_BY(mutex_);
};

// For a running write: when `base` has too little, downloads give way.
class SheddingAllocator final : public Allocator {
 public:
  SheddingAllocator(Allocator& base, Downloads& downloads) : base_(base), downloads_(downloads) {}

  absl::StatusOr<BufferPtr> Allocate(int64_t size) override;

 private:
  Allocator& base_;
  Downloads& downloads_;
};

}  // namespace tensorops::server
