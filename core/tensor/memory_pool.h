// Pooled buffers under a memory budget.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/tensor/buffer.h"

namespace tensorops {

class Reservation;

// Hands out aligned buffers, and keeps large freed ones warm: fresh pages cost more than most
// kernels do. Live buffers, reservations and warm blocks together stay within the limit. Buffers
// and reservations may outlive the pool.
//
// A failure is RESOURCE_EXHAUSTED, marked RetryLater unless the size is past the limit itself.
class MemoryPool final : public Allocator {
 public:
  explicit MemoryPool(int64_t limit);

  absl::StatusOr<BufferPtr> Allocate(int64_t size) override;

  // Sets `size` bytes aside, waiting until `deadline` for them. Hold no lock while waiting.
  absl::StatusOr<Reservation> Reserve(int64_t size, absl::Time deadline = absl::InfinitePast());

  int64_t limit() const;
  // The bytes of live buffers and reservations.
  int64_t used() const;
  // The bytes of freed blocks that are kept for reuse.
  int64_t warm() const;
  // The most that `used` has been.
  int64_t peak() const;

 private:
  friend class Reservation;
  class Budget;
  class Account;
  class PooledBuffer;

  std::shared_ptr<Budget> budget_;
};

// Memory set aside for one request. Allocations draw on it first, and then on what the pool has
// free. Freed buffers come back to the reservation while it lives, and its unused bytes return to
// the pool when it is destroyed.
class Reservation final : public Allocator {
 public:
  Reservation(Reservation&&) = default;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation() override;

  absl::StatusOr<BufferPtr> Allocate(int64_t size) override;

 private:
  friend class MemoryPool;
  explicit Reservation(std::shared_ptr<MemoryPool::Account> account);

  std::shared_ptr<MemoryPool::Account> account_;
};

// A process-wide pool with no limit, for clients and in-process use.
MemoryPool& DefaultPool();

}  // namespace tensorops
