#include "server/store/load_from_disk.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <utility>

#include "core/base/status.h"
#include "server/base/log.h"
#include "server/disk/in_parallel.h"
#include "server/store/resizing.h"
#include "server/store/transaction.h"

namespace tensorops::server {
namespace {

// Gives each tensor a buffer that is long enough. The largest tensors take the largest buffers of
// those that are replaced, so that the least has to grow.
absl::StatusOr<Changes> FindMemory(StoreContext& store, absl::Span<const TensorOnDisk> tensors,
                                   const Transaction& transaction, Version version) {
  Changes changes;
  std::vector<BufferPtr> old_buffers;
  std::vector<std::pair<int64_t, const TensorOnDisk*>> by_size;
  for (const TensorOnDisk& tensor : tensors) {
    if (const StoredTensor& old = transaction.Find(tensor.listing.name))
      old_buffers.push_back(old.storage->tensor.buffer());
    ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(tensor.listing.type));
    by_size.emplace_back(bytes, &tensor);
    tensor.storage->id = tensor.listing.ephemeral ? 0 : version;
    changes.emplace_back(tensor.listing.name, StoredTensor{tensor.storage, version++});
  }
  std::ranges::stable_sort(old_buffers, {}, &Buffer::size);
  std::ranges::sort(by_size);
  for (const auto& [bytes, tensor] : std::views::reverse(by_size)) {
    BufferPtr buffer;
    if (old_buffers.empty()) {
      ASSIGN_OR_RETURN(buffer, SheddingAllocator(store.pool, store.downloads).Allocate(bytes));
    } else {
      buffer = std::move(old_buffers.back());
      old_buffers.pop_back();
      if (bytes > buffer->size()) RETURN_IF_ERROR(ResizeBuffer(store, *buffer, bytes));
    }
    tensor->storage->tensor = Tensor(tensor->listing.type, std::move(buffer));
  }
  return changes;
}

// The record is made as entries and then as bytes, and each form has the attributes again.
int64_t RecordBytes(absl::Span<const TensorOnDisk> tensors) {
  int64_t bytes = 0;
  for (const TensorOnDisk& tensor : tensors) {
    if (tensor.storage->attributes) bytes += 3 * HeapBytes(tensor.storage->attributes->values);
  }
  return bytes;
}

absl::Status AddExtentEntries(absl::Span<const TensorOnDisk> tensors, Record& record) {
  for (const TensorOnDisk& tensor : tensors) {
    for (const auto& [index, given] : std::views::enumerate(tensor.extents)) {
      if (tensor.listing.ephemeral || given.file == 0) continue;
      record.Add(ExtentEntry{tensor.storage->id, index, given.file, given.offset, given.size,
                             given.checksum, /*position=*/0, given.length});
    }
  }
  return absl::OkStatus();
}

absl::Status ReadIntoMemory(StoreContext& store, absl::Span<const TensorOnDisk> tensors) {
  const DiskState& disk = store.disk->state();
  std::vector<std::pair<const ExtentEntry*, absl::Span<std::byte>>> reads;
  for (const TensorOnDisk& tensor : tensors) {
    const Tensor& target = tensor.storage->tensor;
    Buffer& buffer = *target.buffer();
    store.downloads.BeforeWrite(buffer, {0}, buffer.size());
    RETURN_IF_ERROR(ResizeBuffer(store, buffer, target.byte_size()));
    for (const auto& [index, extent] : std::views::enumerate(tensor.extents)) {
      reads.emplace_back(
          &extent, target.span<std::byte>().subspan(index * disk.extent_bytes, disk.extent_bytes));
    }
  }
  return InParallel(std::ssize(reads), kExtentWriters, [&](int64_t i, int /*worker*/) {
    const auto [extent, bytes] = reads[i];
    std::memset(bytes.data(), 0, bytes.size());
    return ReadExtent(*disk.folder, *extent, bytes);
  });
}

}  // namespace

absl::Status NameIsTaken(const Name& name) {
  return absl::AlreadyExistsError(absl::StrCat(Quoted(name), " exists already"));
}

absl::Status LoadFromDisk(StoreContext& store, std::vector<TensorOnDisk> tensors, bool overwrite,
                          const Versions& if_versions, const RequestEntry* id,
                          const Caller& caller) {
  const auto name_of = [](const TensorOnDisk& tensor) -> const Name& {
    return tensor.listing.name;
  };
  std::ranges::sort(tensors, {}, name_of);
  const Names names = std::ranges::to<Names>(tensors | std::views::transform(name_of));
  // The record may name files that a checkpoint has only just written.
  Folder& folder = *store.disk->state().folder;
  RETURN_IF_ERROR(folder.files().SyncFolder(folder.data_path()));
  ASSIGN_OR_RETURN(const Reservation record_memory, store.pool.Reserve(RecordBytes(tensors)));
  bool may_have_grown = false;
  absl::Status status =
      InTransaction(store, names, if_versions, id, caller, [&](Transaction& transaction) {
        for (const Name& name : names) {
          if (!overwrite && transaction.Find(name)) return NameIsTaken(name);
        }
        ASSIGN_OR_RETURN(const Version first, store.disk->NewVersions(std::ssize(names), caller));
        LockTable::Locks memory(store.memory_locks, {}, names);
        RETURN_IF_ERROR(memory.Acquire(caller));
        may_have_grown = true;
        ASSIGN_OR_RETURN(const Changes changes, FindMemory(store, tensors, transaction, first));
        memory.Release();
        RETURN_IF_ERROR(transaction.CommitUnstaged(
            changes, {}, [&](Record& record) { return AddExtentEntries(tensors, record); }));
        memory.AcquireRegardless(caller);
        if (const absl::Status read = ReadIntoMemory(store, tensors); !read.ok()) {
          // The old bytes are gone from memory. The next start loads the new ones, or names the
          // fault.
          Log(LogLevel::kError, "stopping, since committed tensors cannot be loaded",
              {{"error", read.message()}});
          std::_Exit(1);
        }
        transaction.PublishLogged(changes);
        return absl::OkStatus();
      });
  if (!status.ok() && may_have_grown) TrimBuffers(store, names, caller);
  return status;
}

}  // namespace tensorops::server
