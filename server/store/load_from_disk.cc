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

// Gives each tensor a buffer that is long enough: that of the tensor which it replaces, if any.
absl::StatusOr<Changes> FindMemory(StoreContext& store, absl::Span<const TensorOnDisk> tensors,
                                   const Transaction& transaction, Version version) {
  Changes changes;
  for (const auto& [listing, storage, extents] : tensors) {
    ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(listing.type));
    BufferPtr buffer;
    if (const StoredTensor& old = transaction.Find(listing.name)) {
      buffer = old.storage->tensor.buffer();
      if (bytes > buffer->size()) RETURN_IF_ERROR(ResizeBuffer(store, *buffer, bytes));
    } else {
      ASSIGN_OR_RETURN(buffer, SheddingAllocator(store.pool, store.downloads).Allocate(bytes));
    }
    storage->tensor = Tensor(listing.type, std::move(buffer));
    storage->id = listing.ephemeral ? 0 : version;
    changes.emplace_back(listing.name, StoredTensor{storage, version++});
  }
  return changes;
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
