#include "server/store/downloads.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <forward_list>
#include <utility>

#include "absl/container/btree_map.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

constexpr int64_t kPageBytes = 4096;

// Saved pages are packed into slabs, which go back to the system when they are freed.
constexpr int64_t kSlabBytes = 128 << 10;

static_assert(Downloads::kBlockBytes % kPageBytes == 0 && kSlabBytes % kPageBytes == 0);

}  // namespace

// Positions count from the first byte of the download.
class Downloads::Download final : public BlockSource {
 public:
  Download(const Tensor& tensor, MemoryPool& pool, BufferPtr blocks)
      : pool_(pool),
        base_(tensor.data() - tensor.buffer()->data()),
        size_(tensor.byte_size()),
        source_(tensor.buffer()),
        blocks_(std::move(blocks)) {}

  absl::StatusOr<BufferPtr> Next() override {
    const absl::MutexLock lock(&mutex_);
    if (source_ == nullptr) {
      return RetryLater(absl::AbortedError(
          "the download fell behind the tensor's writers, and memory ran out; start it again"));
    }
    const int64_t start = sent_;
    ASSIGN_OR_RETURN(BufferPtr block, NewBlock(std::min(kBlockBytes, size_ - start)));
    const int64_t end = start + block->size();
    const auto take = [&](const std::byte* from, int64_t until) {
      std::memcpy(block->data() + (sent_ - start), from, until - sent_);
      sent_ = until;
    };
    // A writer may be changing the saved pages of the source, so those are never read.
    for (auto page = saved_.begin(); page != saved_.end() && page->first < end;
         page = saved_.erase(page)) {
      take(Live(sent_), page->first);
      take(page->second.get(), std::min(sent_ + kPageBytes, end));
    }
    take(Live(sent_), end);
    return block;
  }

  void Save(absl::Span<const int64_t> offsets, int64_t run_bytes) {
    const absl::MutexLock lock(&mutex_);
    for (const int64_t offset : offsets) {
      const int64_t begin = std::max(offset - base_, sent_);
      const int64_t end = std::min(offset - base_ + run_bytes, size_);
      if (begin >= end) continue;
      for (int64_t page = begin - begin % kPageBytes; page < end; page += kPageBytes) {
        if (source_ == nullptr) return;
        if (!saved_.contains(page) && !SavePage(page)) Drop();
      }
    }
  }

  void Retire() {
    const absl::MutexLock lock(&mutex_);
    retired_ = true;
  }

  // What aborting would free.
  int64_t old_bytes() const {
    const absl::MutexLock lock(&mutex_);
    const int64_t retired = retired_ && source_ != nullptr ? source_->size() : 0;
    return retired + CeilDiv(std::ssize(saved_) * kPageBytes, kSlabBytes) * kSlabBytes;
  }

  absl::Mutex& mutex() { return mutex_; }

  void Abort() {
    const absl::MutexLock lock(&mutex_);
    Drop();
  }

 private:
  const std::byte* Live(int64_t position) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return source_->data() + base_ + position;
  }

  // The two halves of `blocks_` take turns. If the transport still holds both, the pool must help.
  absl::StatusOr<BufferPtr> NewBlock(int64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (size_t half = 0; half < lent_->size(); ++half) {
      if ((*lent_)[half].exchange(true)) continue;
      const auto give_back = [blocks = blocks_, lent = lent_, half](const void*) {
        (*lent)[half] = false;
      };
      return BorrowBuffer(blocks_->data() + half * kBlockBytes, size,
                          std::shared_ptr<const void>(nullptr, give_back));
    }
    return pool_.Allocate(size);
  }

  bool SavePage(int64_t page) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    BufferPtr slab = slab_.lock();
    if (slab == nullptr || slab_used_ == kSlabBytes) {
      slab = pool_.Allocate(kSlabBytes).value_or(nullptr);
      if (slab == nullptr) return false;
      slab_ = slab;
      slab_used_ = 0;
    }
    std::byte* const copy = slab->data() + slab_used_;
    slab_used_ += kPageBytes;
    std::memcpy(copy, Live(page), std::min(kPageBytes, size_ - page));
    saved_[page] = std::shared_ptr<std::byte>(slab, copy);
    return true;
  }

  void Drop() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    source_ = nullptr;
    blocks_ = nullptr;
    saved_.clear();
  }

  MemoryPool& pool_;
  const int64_t base_;  // In the source.
  const int64_t size_;
  const std::shared_ptr<std::array<std::atomic<bool>, 2>> lent_ =
      std::make_shared<std::array<std::atomic<bool>, 2>>();

  mutable absl::Mutex mutex_;
  BufferPtr source_ ABSL_GUARDED_BY(mutex_);  // Null once aborted.
  BufferPtr blocks_ ABSL_GUARDED_BY(mutex_);
  bool retired_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t sent_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::btree_map<int64_t, std::shared_ptr<std::byte>> saved_ ABSL_GUARDED_BY(mutex_);
  std::weak_ptr<Buffer> slab_ ABSL_GUARDED_BY(mutex_);
  int64_t slab_used_ ABSL_GUARDED_BY(mutex_) = 0;
};

absl::StatusOr<std::shared_ptr<BlockSource>> Downloads::Open(const Tensor& tensor,
                                                             Allocator& allocator) {
  ASSIGN_OR_RETURN(BufferPtr blocks, allocator.Allocate(kReservedBytes));
  const auto download = std::make_shared<Download>(tensor, pool_, std::move(blocks));
  const Buffer* const buffer = tensor.buffer().get();
  const absl::MutexLock lock(&mutex_);
  open_[buffer].push_back(download);
  return std::shared_ptr<BlockSource>(
      download.get(), [this, buffer](const Download* closed) { Close(buffer, closed); });
}

void Downloads::Close(const Buffer* buffer, const Download* download) {
  std::shared_ptr<Download> closed;  // Freed after the lock.
  const absl::MutexLock lock(&mutex_);
  Group& group = open_.at(buffer);
  const auto found = std::ranges::find(group, download, &std::shared_ptr<Download>::get);
  closed = std::move(*found);
  group.erase(found);
  if (group.empty()) open_.erase(buffer);
}

Downloads::Group Downloads::GroupOf(const Buffer& buffer) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = open_.find(&buffer);
  return found == open_.end() ? Group() : found->second;
}

bool Downloads::AnyOf(const Buffer& buffer) const { return !GroupOf(buffer).empty(); }

void Downloads::BeforeWrite(const Buffer& buffer, absl::Span<const int64_t> offsets,
                            int64_t run_bytes) {
  for (const auto& download : GroupOf(buffer)) download->Save(offsets, run_bytes);
}

absl::Status Downloads::Resize(Buffer& buffer, int64_t size) {
  BeforeWrite(buffer, {size}, buffer.size() - size);
  const Group group = GroupOf(buffer);
  std::forward_list<absl::MutexLock> locks;
  for (const auto& download : group) locks.emplace_front(&download->mutex());
  return buffer.Resize(size);
}

void Downloads::Retire(const Buffer& buffer) {
  for (const auto& download : GroupOf(buffer)) download->Retire();
}

bool Downloads::Shed(int64_t size) {
  Group all;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [buffer, group] : open_) all.insert(all.end(), group.begin(), group.end());
  }
  std::erase_if(all, [](const auto& download) { return download->old_bytes() == 0; });
  int64_t room = pool_.limit() - pool_.used();
  for (const auto& download : all) room += download->old_bytes() + kReservedBytes;
  if (all.empty() || room < size) return false;
  (*std::ranges::max_element(all, {}, &Download::old_bytes))->Abort();
  return true;
}

absl::StatusOr<BufferPtr> SheddingAllocator::Allocate(int64_t size) {
  absl::StatusOr<BufferPtr> buffer = base_.Allocate(size);
  while (IsRetryLater(buffer.status()) && downloads_.Shed(size)) buffer = base_.Allocate(size);
  return buffer;
}

}  // namespace tensorops::server
