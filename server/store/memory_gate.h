// Decides who gets memory when there is too little: who waits, who is refused and who gives way.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/tensor/memory_pool.h"
#include "server/base/caller.h"
#include "server/store/catalog.h"
#include "server/store/downloads.h"

namespace tensorops::server {

class MemoryGate {
 public:
  MemoryGate(MemoryPool& pool, const Catalog& catalog, Downloads& downloads,
             absl::Duration max_wait)
      : pool_(pool), catalog_(catalog), downloads_(downloads), max_wait_(max_wait) {}

  // Waits briefly, so the caller must hold no lock. What can fit only after a delete is refused at
  // once. Downloads that hold old bytes give way.
  absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller);

  int64_t waiting() const { return waiting_; }

 private:
  MemoryPool& pool_;
  const Catalog& catalog_;
  Downloads& downloads_;
  const absl::Duration max_wait_;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<int64_t> held_bytes_ = 0;  // By those that wait.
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
