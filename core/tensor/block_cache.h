// Gets memory from the system, and keeps large freed blocks for reuse.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "core/tensor/buffer.h"

namespace tensorops {

struct Block {
  std::byte* data = nullptr;
  int64_t capacity = 0;
  bool is_fresh = false;  // Newly mapped, and so all zeros.

  bool is_mapped() const;

  // Returns the first aligned address in the block, where the caller's bytes begin.
  std::byte* Aligned() const {
    return data + (-std::bit_cast<uintptr_t>(data) & (Allocator::kAlignment - 1));
  }
};

inline constexpr int64_t kHugePage = 2 << 20;

// Fresh pages, which are huge where they can be, to be given back with munmap. Null on failure.
Block MapPages(int64_t capacity);

class BlockCache {
 public:
  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { Shrink(0); }

  // Returns a block of at least `size` bytes, whose data is null if the system has no memory. It
  // reuses a cached ("warm") block if one fits. Otherwise it shrinks the cache to `room` bytes
  // before it maps new pages.
  Block Acquire(int64_t size, int64_t room);

  void Release(Block block);

  // Gives a block of `size` bytes with the first `kept` of this one's, which it replaces. Its pages
  // from the old capacity on are fresh. If its data is null, the old block stays.
  Block Resize(Block block, int64_t kept, int64_t size);

  // Returns the oldest cached blocks to the system, until at most `room` bytes are kept.
  void Shrink(int64_t room);

  int64_t bytes() {
    const absl::MutexLock lock(&mutex_);
    return bytes_;
  }

 private:
  Block AcquireWarm(int64_t capacity);

  absl::Mutex mutex_;
  std::vector<Block> blocks_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops
