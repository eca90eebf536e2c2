#include "server/disk/content_checksum.h"

#include <atomic>

#include "core/base/status.h"
#include "server/base/hash.h"

namespace tensorops::server {
namespace {

constexpr int64_t kBlockBytes = ContentChecksum::kBlockBytes;

uint32_t HashBlock(const Buffer& content, int64_t block) {
  const Bytes bytes(content.data(), content.size());
  return static_cast<uint32_t>(Hash(bytes.subspan(block * kBlockBytes, kBlockBytes)));
}

// Depends on the position, so that blocks cannot change places unnoticed.
uint64_t Term(int64_t block, uint32_t hash) {
  return Hash(BytesOf(absl::MakeSpan(&hash, 1)), block);
}

}  // namespace

int64_t ContentChecksum::MemoryFor(int64_t content_bytes) {
  return CeilDiv(content_bytes, kBlockBytes) * int64_t{sizeof(uint32_t)};
}

absl::StatusOr<ContentChecksum> ContentChecksum::Allocate(int64_t content_bytes,
                                                          Allocator& allocator) {
  ContentChecksum checksum;
  ASSIGN_OR_RETURN(checksum.hashes_, allocator.Allocate(MemoryFor(content_bytes)));
  return checksum;
}

void ContentChecksum::Refresh(const Buffer& content, const Context& context) {
  std::atomic<uint64_t> total = 0;
  const auto refresh = [&](Range blocks, int /*worker*/) {
    uint64_t sum = 0;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      hashes()[block] = HashBlock(content, block);
      sum += Term(block, hashes()[block]);
    }
    total += sum;
  };
  // With no interrupt, it cannot fail.
  const Context uninterrupted{.threads = context.threads};
  uninterrupted.ParallelFor(CeilDiv(content.size(), kBlockBytes), kBlockBytes, refresh)
      .IgnoreError();
  value_ = total;
}

void ContentChecksum::Refresh(const Buffer& content, const Footprint& changed,
                              const Context& context) {
  if (changed.run_bytes == 0) return;
  const int64_t blocks_in_run = CeilDiv(changed.run_bytes, kBlockBytes);
  if (std::ssize(changed.offsets()) * blocks_in_run >= CeilDiv(content.size(), kBlockBytes)) {
    Refresh(content, context);
    return;
  }
  for (const int64_t offset : changed.offsets()) {
    const int64_t end = CeilDiv(offset + changed.run_bytes, kBlockBytes);
    for (int64_t block = offset / kBlockBytes; block < end; ++block) {
      const uint32_t hash = HashBlock(content, block);
      value_ += Term(block, hash) - Term(block, hashes()[block]);
      hashes()[block] = hash;
    }
  }
}

}  // namespace tensorops::server
