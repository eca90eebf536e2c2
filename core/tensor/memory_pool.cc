#include "core/tensor/memory_pool.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/tensor/block_cache.h"

namespace tensorops {

// The pool's state, which its buffers keep alive.
class MemoryPool::Budget {
 public:
  explicit Budget(int64_t limit) : limit_(limit) {}

  absl::Status Charge(int64_t size, absl::Time deadline) {
    return TryCharge(size) ? absl::OkStatus() : AwaitCharge(size, deadline);
  }

  void Refund(int64_t size) {
    used_ -= size;
    if (waiters_ == 0) return;
    const absl::MutexLock lock(&mutex_);
    refunded_.SignalAll();
  }

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }
  int64_t peak() const { return peak_; }
  BlockCache& cache() { return cache_; }

 private:
  bool TryCharge(int64_t size) {
    int64_t used = used_;
    do {
      if (size > limit_ - used) return false;
    } while (!used_.compare_exchange_weak(used, used + size));
    for (int64_t peak = peak_;
         peak < used + size && !peak_.compare_exchange_weak(peak, used + size);) {
    }
    return true;
  }

  [[gnu::noinline]] absl::Status AwaitCharge(int64_t size, absl::Time deadline) {
    if (size > limit_) {
      return OutOfMemory("needs ", size, " bytes of memory, but the limit is ", limit_);
    }
    const absl::MutexLock lock(&mutex_);
    // Counting this waiter before the next try avoids a lost wake-up: a refund either comes before
    // that try, or sees the waiter and signals.
    ++waiters_;
    bool charged = TryCharge(size);
    for (bool late = false; !charged && !late; charged = TryCharge(size)) {
      late = refunded_.WaitWithDeadline(&mutex_, deadline);
    }
    --waiters_;
    if (charged) return absl::OkStatus();
    return RetryLater(OutOfMemory("needs ", size, " bytes of memory, but ", used(),
                                  " of the limit of ", limit_, " are in use"));
  }

  const int64_t limit_;
  BlockCache cache_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> peak_ = 0;
  std::atomic<int> waiters_ = 0;
  absl::Mutex mutex_;  // Guards no data. It is only for waiting on `refunded_`.
  absl::CondVar refunded_;
};

// A reservation's state: the part of it that no buffer is using.
class MemoryPool::Account {
 public:
  Account(std::shared_ptr<Budget> budget, int64_t reserved)
      : budget_(std::move(budget)), reserved_(reserved), credit_(reserved) {}

  absl::Status Charge(int64_t size) {
    const absl::MutexLock lock(&mutex_);
    const int64_t drawn = std::min(size, credit_);
    if (drawn < size) RETURN_IF_ERROR(budget_->Charge(size - drawn, absl::InfinitePast()));
    credit_ -= drawn;
    return absl::OkStatus();
  }

  void Refund(int64_t size) {
    const absl::MutexLock lock(&mutex_);
    const int64_t kept = std::min(size, reserved_ - credit_);
    credit_ += kept;
    if (kept < size) budget_->Refund(size - kept);
  }

  void Close() {
    const absl::MutexLock lock(&mutex_);
    budget_->Refund(credit_);
    reserved_ = credit_ = 0;
  }

  const std::shared_ptr<Budget>& budget() const { return budget_; }

 private:
  const std::shared_ptr<Budget> budget_;
  absl::Mutex mutex_;
  int64_t reserved_ ABSL_GUARDED_BY(mutex_);
  int64_t credit_ ABSL_GUARDED_BY(mutex_);
};

class MemoryPool::PooledBuffer final : public Buffer {
 public:
  // `size` has been charged to `account` or, if that is null, to `budget`.
  static absl::StatusOr<BufferPtr> Make(int64_t size, const std::shared_ptr<Budget>& budget,
                                        const std::shared_ptr<Account>& account) {
    const Block block = budget->cache().Acquire(size, budget->limit() - budget->used());
    BufferPtr buffer = std::make_shared<PooledBuffer>(block, size, budget, account);
    if (block.data == nullptr) {
      return OutOfMemory("the system could not supply ", size, " bytes of memory");
    }
    return buffer;
  }

  PooledBuffer(Block block, int64_t size, std::shared_ptr<Budget> budget,
               std::shared_ptr<Account> account)
      : Buffer(block.Aligned(), size, /*borrowed=*/false, block.is_fresh),
        block_(block),
        budget_(std::move(budget)),
        account_(std::move(account)),
        fresh_from_(block.is_fresh ? size : block.capacity) {}

  absl::Status Resize(int64_t new_size) override {
    const int64_t old_size = size();
    if (new_size == old_size) return absl::OkStatus();
    if (new_size > old_size) {
      RETURN_IF_ERROR(budget_->Charge(new_size - old_size, absl::InfinitePast()));
      budget_->cache().Shrink(budget_->limit() - budget_->used());
    }
    const Block block = budget_->cache().Resize(block_, std::min(old_size, new_size), new_size);
    if (block.data == nullptr && new_size > old_size) {
      budget_->Refund(new_size - old_size);
      return OutOfMemory("the system could not supply ", new_size, " bytes of memory");
    }
    if (block.data != nullptr) {
      if (block.is_fresh) {
        fresh_from_ = new_size;
      } else if (!block.is_mapped() || new_size < old_size) {
        fresh_from_ = block.capacity;
      }
      block_ = block;
    }
    Place(block_.Aligned(), new_size);
    if (new_size < old_size) budget_->Refund(old_size - new_size);
    const int64_t stale_end = std::min(fresh_from_, new_size);
    if (!block.is_fresh && stale_end > old_size)
      std::memset(data() + old_size, 0, stale_end - old_size);
    fresh_from_ = std::max(fresh_from_, new_size);
    return absl::OkStatus();
  }

  ~PooledBuffer() override {
    budget_->cache().Release(block_);
    account_ ? account_->Refund(size()) : budget_->Refund(size());
  }

 private:
  Block block_;
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<Account> account_;
  int64_t fresh_from_;  // The block's bytes from here on have never been written.
};

MemoryPool::MemoryPool(int64_t limit) : budget_(std::make_shared<Budget>(limit)) {}

absl::StatusOr<BufferPtr> MemoryPool::Allocate(int64_t size) {
  RETURN_IF_ERROR(budget_->Charge(size, absl::InfinitePast()));
  return PooledBuffer::Make(size, budget_, nullptr);
}

absl::StatusOr<Reservation> MemoryPool::Reserve(int64_t size, absl::Time deadline) {
  RETURN_IF_ERROR(budget_->Charge(size, deadline));
  // Shrink the cache to fit the limit. The reserved bytes do not count against it, since they may
  // be served from cached blocks.
  budget_->cache().Shrink(limit() - used() + size);
  return Reservation(std::make_shared<Account>(budget_, size));
}

int64_t MemoryPool::limit() const { return budget_->limit(); }
int64_t MemoryPool::used() const { return budget_->used(); }
int64_t MemoryPool::warm() const { return budget_->cache().bytes(); }
int64_t MemoryPool::peak() const { return budget_->peak(); }

Reservation::Reservation(std::shared_ptr<MemoryPool::Account> account)
    : account_(std::move(account)) {}

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  const Reservation previous(std::exchange(account_, std::move(other.account_)));
  return *this;
}

Reservation::~Reservation() {
  if (account_) account_->Close();
}

absl::StatusOr<BufferPtr> Reservation::Allocate(int64_t size) {
  RETURN_IF_ERROR(account_->Charge(size));
  return MemoryPool::PooledBuffer::Make(size, account_->budget(), account_);
}

MemoryPool& DefaultPool() {
  static MemoryPool pool(std::numeric_limits<int64_t>::max());
  return pool;
}

}  // namespace tensorops
