#include "server/store/old_bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <ranges>

namespace tensorops::server {

OldBytes::OldBytes(const NameState& state, absl::Span<const int64_t> offsets, int64_t run_bytes)
    : state_(state), offsets_(offsets.begin(), offsets.end()), run_bytes_(run_bytes) {
  std::ranges::sort(offsets_);
  offsets_.erase(std::ranges::unique(offsets_).begin(), offsets_.end());
}

bool OldBytes::AnyIn(const NameState& state) {
  return state.visible && std::ranges::any_of(state.pending, [&](const auto& commit) {
           return std::ranges::contains(commit->undo_log, state.visible.storage->tensor.buffer(),
                                        &UndoRecord::target);
         });
}

void OldBytes::ForEachOverwritten(absl::FunctionRef<void(int64_t offset, Bytes old)> visit) const {
  for (const auto& commit : std::views::reverse(state_.pending)) {
    for (const UndoRecord& record : std::views::reverse(commit->undo_log)) {
      if (record.target != state_.visible.storage->tensor.buffer() || !record.old_bytes) continue;
      const int64_t written_bytes = record.footprint.run_bytes;
      const std::byte* old = record.old_bytes->data();
      for (const int64_t written : record.footprint.offsets()) {
        const int64_t* read = std::ranges::upper_bound(offsets_, written - run_bytes_);
        for (; read != offsets_.end() && *read < written + written_bytes; ++read) {
          const int64_t begin = std::max(*read, written);
          const int64_t end = std::min(*read + run_bytes_, written + written_bytes);
          visit(begin, Bytes(old + (begin - written), end - begin));
        }
        old += written_bytes;
      }
    }
  }
}

bool OldBytes::AnyAreRead() const {
  bool any = false;
  ForEachOverwritten([&](int64_t /*offset*/, Bytes /*old*/) { any = true; });
  return any;
}

void OldBytes::CopyTo(std::byte* target, int64_t origin) const {
  const std::byte* const live = state_.visible.storage->tensor.buffer()->data();
  for (const int64_t offset : offsets_)
    std::memcpy(target + (offset - origin), live + offset, run_bytes_);
  ForEachOverwritten(
      [&](int64_t offset, Bytes old) { std::ranges::copy(old, target + (offset - origin)); });
}

BufferPtr MapSparseBuffer(int64_t size) {
  void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, size, MADV_NOHUGEPAGE);
  return BorrowBuffer(pages, size,
                      std::shared_ptr<void>(pages, [size](void* mapped) { munmap(mapped, size); }));
}

}  // namespace tensorops::server
