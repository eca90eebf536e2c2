#include "core/tensor/block_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "absl/base/dynamic_annotations.h"

namespace tensorops {
namespace {

constexpr int64_t kSmallestMapped = 128 << 10;  // malloc pools smaller blocks well.
constexpr int64_t kPage = 64 << 10;             // A multiple of every system's page size.
constexpr int64_t kLargestBlock = int64_t{1} << 56;
constexpr int64_t kMostKeptBytes = int64_t{2} << 30;
constexpr size_t kMostKeptBlocks = 256;
constexpr int64_t kMostSpareBytes = int64_t{1} << 30;

int64_t RoundUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// Over-allocates so that Block::Aligned can align by hand, which takes a fifth of the time that an
// aligned allocation does.
Block AllocateSmall(int64_t size) {
  const Block block{static_cast<std::byte*>(std::malloc(size + Allocator::kAlignment)), size};
  if (block.data == nullptr) return block;
  // AddressSanitizer should still see a write past the end.
  [[maybe_unused]] std::byte* const end = block.data + size + Allocator::kAlignment;
  ABSL_ANNOTATE_CONTIGUOUS_CONTAINER(block.data, end, end, block.Aligned() + size);
  return block;
}

}  // namespace

bool Block::is_mapped() const { return capacity >= kSmallestMapped; }

// Huge pages spare random access its TLB misses, and need an aligned address.
Block MapPages(int64_t capacity) {
  const int64_t slack = capacity >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  auto* start = static_cast<std::byte*>(mapped);
  if (slack == 0) return {start, capacity, true};
  const auto address = std::bit_cast<intptr_t>(start);
  const int64_t head = RoundUp(address, kHugePage) - address;
  if (head > 0) munmap(start, head);
  munmap(start + head + capacity, slack - head);
#ifdef MADV_HUGEPAGE
  madvise(start + head, capacity, MADV_HUGEPAGE);
#endif
  return {start + head, capacity, true};
}

Block BlockCache::Acquire(int64_t size, int64_t room) {
  if (size < kSmallestMapped) return AllocateSmall(size);
  if (size > kLargestBlock) return {};
  const int64_t capacity = RoundUp(size, kPage);
  if (const Block warm = AcquireWarm(capacity); warm.data != nullptr) return warm;
  Shrink(room);
  return MapPages(capacity);
}

Block BlockCache::AcquireWarm(int64_t capacity) {
  Block block;
  {
    const absl::MutexLock lock(&mutex_);
    auto best = blocks_.end();
    for (auto it = blocks_.begin(); it != blocks_.end(); ++it) {
      const bool fits = it->capacity >= capacity && it->capacity / 2 <= capacity;
      if (fits && (best == blocks_.end() || it->capacity <= best->capacity)) best = it;
    }
    if (best == blocks_.end()) return {};
    block = *best;
    blocks_.erase(best);
    bytes_ -= block.capacity;
  }
  // The pool's budget counts only the size that was asked for, so a long unused tail is unmapped.
  if (block.capacity - capacity > capacity / 16) {
    munmap(block.data + capacity, block.capacity - capacity);
    block.capacity = capacity;
  }
  return block;
}

void BlockCache::Release(Block block) {
  if (block.capacity < kSmallestMapped) {
    std::free(block.data);
    return;
  }
  if (block.capacity > kMostKeptBytes) {
    munmap(block.data, block.capacity);
    return;
  }
  {
    const absl::MutexLock lock(&mutex_);
    blocks_.push_back({block.data, block.capacity});
    bytes_ += block.capacity;
  }
  Shrink(kMostKeptBytes);
}

Block BlockCache::Resize(Block block, int64_t kept, int64_t size) {
  if (size > kLargestBlock) return {};
  const int64_t needed = RoundUp(size, kPage);
  if (block.capacity < kSmallestMapped || size < kSmallestMapped) {
    const Block other = size < kSmallestMapped ? AllocateSmall(size) : MapPages(needed);
    if (other.data == nullptr) return other;
    std::memcpy(other.Aligned(), block.Aligned(), kept);
    Release(block);
    return other;
  }
  if (size <= kept) {
    if (needed < block.capacity) munmap(block.data + needed, block.capacity - needed);
    return {block.data, needed};
  }
  if (size <= block.capacity) return block;
  // Pages that are never touched cost nothing, and spare the next growth a move. Moving to an
  // aligned address keeps huge pages whole.
  const Block larger = MapPages(needed + std::min(needed, kMostSpareBytes));
  if (larger.data == nullptr) return larger;
  if (mremap(block.data, block.capacity, larger.capacity, MREMAP_MAYMOVE | MREMAP_FIXED,
             larger.data) == MAP_FAILED) {
    munmap(larger.data, larger.capacity);
    return {};
  }
  // One new row can fault in a huge page that nobody is charged for, which only a large block can
  // afford.
  madvise(larger.data, larger.capacity, needed >= 16 * kHugePage ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return {larger.data, larger.capacity};
}

void BlockCache::Shrink(int64_t room) {
  std::vector<Block> released;
  {
    const absl::MutexLock lock(&mutex_);
    auto kept = blocks_.begin();
    for (; kept != blocks_.end(); ++kept) {
      if (bytes_ <= room && blocks_.size() - released.size() <= kMostKeptBlocks) break;
      bytes_ -= kept->capacity;
      released.push_back(*kept);
    }
    blocks_.erase(blocks_.begin(), kept);
  }
  for (const Block& block : released) munmap(block.data, block.capacity);
}

}  // namespace tensorops
