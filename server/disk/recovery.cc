#include "server/disk/recovery.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <ranges>
#include <thread>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/engines/copy/copy.h"
#include "server/disk/entry_file.h"
#include "server/disk/in_parallel.h"
#include "server/disk/patches.h"

namespace tensorops::server {
namespace {

constexpr int64_t kMostExtentBytes = 1 << 30;
constexpr size_t kRunsPrefetchedAhead = 8;

// Enough reads under way to keep a disk busy while others are being checked.
int ExtentReaders() { return std::clamp<int>(2 * std::thread::hardware_concurrency(), 6, 32); }

bool IsSound(const ManifestEntry& manifest) {
  return manifest.extent_bytes >= kDiskBlockBytes && manifest.extent_bytes <= kMostExtentBytes &&
         std::has_single_bit(static_cast<uint64_t>(manifest.extent_bytes)) &&
         manifest.replay_from <= manifest.position;
}

// One pass over the manifest and the log. A tensor is loaded when a patch first needs it.
class Replay {
 public:
  // Only the tensors that `wanted` accepts are loaded.
  Replay(const Folder& folder, const Context& context, absl::FunctionRef<bool(TensorId)> wanted,
         absl::FunctionRef<void(const Entry&)> on_request_ids)
      : folder_(folder), context_(context), wanted_(wanted), on_request_ids_(on_request_ids) {}

  absl::StatusOr<Recovered> Run() && {
    RETURN_IF_ERROR(ReadManifest());
    ASSIGN_OR_RETURN(LogTail tail, ReadLog(folder_, manifest_, [&](const LogRecord& record) {
                       return TakeRecord(record);
                     }));
    tail.end.volume += spilled_bytes_;
    for (const FileId file : inventory_.files().InUse()) {
      ASSIGN_OR_RETURN(const auto opened, OpenNeeded(folder_.files(), folder_.DataPath(file)));
      ASSIGN_OR_RETURN(const int64_t size, opened->Size());
      inventory_.files().SetSize(file, size);
    }
    std::vector<TensorId> rest;
    absl::flat_hash_set<absl::string_view> names;
    for (const auto& [id, tensor] : inventory_.tensors()) {
      if (!names.insert(tensor.entry.name).second)
        return Damaged(folder_.manifest_path(), "two tensors have one name");
      if (wanted_(id) && !loaded_.contains(id)) rest.push_back(id);
    }
    RETURN_IF_ERROR(Load(rest));
    std::vector<RecoveredTensor> tensors;
    for (auto& [id, tensor] : loaded_)
      tensors.push_back(
          {inventory_.Find(id)->entry, std::move(tensor), inventory_.Find(id)->attributes});
    return Recovered{manifest_, std::move(inventory_), std::move(tail), std::move(tensors)};
  }

 private:
  absl::Status ReadManifest() {
    const Path path = folder_.manifest_path();
    RETURN_IF_ERROR(ReadEntryFile(folder_.files(), path, 0, [&](const Entry& entry) {
      if (const auto* const snapshot = std::get_if<SnapshotEntry>(&entry);
          snapshot != nullptr && snapshot->position > manifest_.position)
        return Damaged(path, "a snapshot in it is newer than it is");
      if (manifest_.extent_bytes > 0) return TakeEntry(entry, {}, path);
      const auto* const first = std::get_if<ManifestEntry>(&entry);
      if (first == nullptr || !IsSound(*first)) return Damaged(path, "its first entry is wrong");
      manifest_ = *first;
      inventory_ = Inventory(first->extent_bytes);
      return absl::OkStatus();
    }));
    return manifest_.extent_bytes > 0 ? absl::OkStatus() : Damaged(path, "it has no entry");
  }

  absl::Status TakeRecord(const LogRecord& record) {
    const LogMark start = {record.start.position, record.start.volume + spilled_bytes_};
    return ForEachEntry(record.entries, record.segment, [&](const Entry& entry) {
      const auto* const spill = std::get_if<SpillEntry>(&entry);
      if (spill != nullptr || start.position >= manifest_.position)
        RETURN_IF_ERROR(TakeEntry(entry, start, record.segment));
      if (spill != nullptr) spilled_bytes_ += spill->size;
      return ForEachPatch(entry, folder_, record.segment,
                          [&](const PatchEntry& patch, const Path& source) {
                            return TakePatch(patch, start, source);
                          });
    });
  }

  absl::Status TakeEntry(const Entry& entry, LogMark record, const Path& source) {
    if (!inventory_.Apply(entry, record))
      return Damaged(source, "an entry does not fit those before it");
    if (std::holds_alternative<RequestEntry>(entry) || std::holds_alternative<WriterEntry>(entry)) {
      on_request_ids_(entry);
    } else if (const auto* drop = std::get_if<DropEntry>(&entry)) {
      loaded_.erase(drop->tensor);
    } else if (const auto* extent = std::get_if<ExtentEntry>(&entry)) {
      // The log replaces all of a tensor's extents together, so it is loaded anew.
      loaded_.erase(extent->tensor);
    } else if (const auto* resize = std::get_if<ResizeEntry>(&entry);
               resize != nullptr && loaded_.contains(resize->tensor)) {
      Tensor& tensor = loaded_.at(resize->tensor);
      const DiskTensor& resized = *inventory_.Find(resize->tensor);
      RETURN_IF_ERROR(tensor.buffer()->Resize(resized.bytes));
      tensor = Tensor(resized.entry.type(), tensor.buffer());
    }
    return absl::OkStatus();
  }

  absl::Status TakePatch(const PatchEntry& patch, LogMark record, const Path& source) {
    const DiskTensor* const tensor = inventory_.Find(patch.tensor);
    // The manifest leaves out the tensors that were dropped before it was written.
    if (tensor == nullptr && record.position < manifest_.position) return absl::OkStatus();
    if (tensor == nullptr || !IsWellFormed(patch, manifest_.extent_bytes))
      return Damaged(source, "a patch does not fit its tensor");
    inventory_.NotePatch(patch.tensor, patch.offsets, {0, patch.run_bytes}, record);
    if (!wanted_(patch.tensor)) return absl::OkStatus();
    if (!loaded_.contains(patch.tensor)) RETURN_IF_ERROR(Load({patch.tensor}));
    const absl::Span<std::byte> content = loaded_.at(patch.tensor).span<std::byte>();
    // Each extent belongs to one task, so that runs which overlap keep their order.
    const int tasks = context_.Parallelism(std::ssize(patch.offsets),
                                           Context::RunCost(patch.run_bytes, /*cold=*/true));
    return context_.RunTasks(tasks, [&](int64_t task, int /*worker*/) {
      ForEachPart(patch, manifest_.extent_bytes, [&](const PatchPart& part) {
        const int64_t ahead =
            patch.offsets[std::min(part.run + kRunsPrefetchedAhead, patch.offsets.size() - 1)];
        if (ahead < tensor->bytes) __builtin_prefetch(&content[ahead], /*for writing*/ 1);
        if (part.index % tasks != task ||
            record.position < tensor->extents.at(part.index).stored.position)
          return;
        const Range range = ExtentRange(part.index, manifest_.extent_bytes, tensor->bytes);
        part.WriteTo(content.subspan(range.begin, range.size()));
      });
    });
  }

  absl::Status Load(const std::vector<TensorId>& ids) {
    std::vector<std::pair<const ExtentEntry*, absl::Span<std::byte>>> reads;
    for (const TensorId id : ids) {
      const DiskTensor& stored = *inventory_.Find(id);
      ASSIGN_OR_RETURN(const Tensor tensor,
                       Tensor::Allocate(stored.entry.type(), *context_.allocator));
      if (!tensor.buffer()->began_as_zeros()) RETURN_IF_ERROR(FillWith(tensor, {}, context_));
      loaded_[id] = tensor;
      for (const auto& [index, extent] : stored.extents) {
        const Range range = ExtentRange(index, manifest_.extent_bytes, stored.bytes);
        reads.emplace_back(&extent.stored,
                           tensor.span<std::byte>().subspan(range.begin, range.size()));
      }
    }
    return InParallel(std::ssize(reads), ExtentReaders(), [&](int64_t i, int /*worker*/) {
      return ReadExtent(folder_, *reads[i].first, reads[i].second);
    });
  }

  const Folder& folder_;
  const Context& context_;
  const absl::FunctionRef<bool(TensorId)> wanted_;
  const absl::FunctionRef<void(const Entry&)> on_request_ids_;
  ManifestEntry manifest_;
  Inventory inventory_{0};
  absl::flat_hash_map<TensorId, Tensor> loaded_;
  int64_t spilled_bytes_ = 0;
};

absl::StatusOr<Recovered> ReplayWithoutLoading(const Folder& folder) {
  return Replay(
             folder, {.threads = &OneThread()}, [](TensorId) { return false; }, [](const Entry&) {})
      .Run();
}

}  // namespace

absl::StatusOr<Recovered> Recover(const Folder& folder, const Context& context,
                                  absl::FunctionRef<void(const Entry&)> on_request_ids) {
  absl::StatusOr<Recovered> recovered =
      Replay(folder, context, [](TensorId) { return true; }, on_request_ids).Run();
  if (CauseOf(recovered.status()) != Cause::kMemory) return recovered;
  // The memory may have gone to tensors that the log goes on to drop.
  ASSIGN_OR_RETURN(const Recovered last, ReplayWithoutLoading(folder));
  const auto lasts = [&](TensorId id) { return last.inventory.Find(id) != nullptr; };
  recovered = Replay(folder, context, lasts, on_request_ids).Run();
  if (CauseOf(recovered.status()) != Cause::kMemory) return recovered;
  return WithContext(absl::StrCat("raise --memory-limit to load ", folder.path().string()),
                     recovered.status());
}

absl::StatusOr<Recovered> Verify(const Folder& folder) {
  ASSIGN_OR_RETURN(Recovered recovered, ReplayWithoutLoading(folder));
  std::vector<ExtentEntry> extents;
  const auto add_extents = [&](const DiskTensors& tensors) {
    for (const auto& [id, tensor] : tensors) {
      for (const auto& [index, extent] : tensor.extents) extents.push_back(extent.stored);
    }
  };
  add_extents(recovered.inventory.tensors());
  for (const auto& snapshot : recovered.inventory.snapshots()) {
    add_extents(snapshot->tensors);
    if (snapshot->is_folded()) continue;
    RETURN_IF_ERROR(ReadLogRange(
        folder, recovered.manifest.salt, recovered.tail.used, snapshot->needed_log(),
        [&](const LogRecord& record) {
          return ForEachEntry(record.entries, record.segment, [&](const Entry& entry) {
            return ForEachPatch(entry, folder, record.segment,
                                [](const PatchEntry&, const Path&) { return absl::OkStatus(); });
          });
        }));
  }
  RETURN_IF_ERROR(CheckExtents(folder, std::move(extents)));
  return recovered;
}

absl::Status SettleRecovered(Folder& folder, Recovered& recovered) {
  RETURN_IF_ERROR(folder.MakeAndSyncFolders());
  RETURN_IF_ERROR(SettleLogTail(folder, recovered.tail));
  // The manifest on disk still refers to the files that the log has made garbage.
  Inventory& inventory = recovered.inventory;
  auto needed = std::ranges::to<absl::flat_hash_set<FileId>>(inventory.files().InUse());
  for (const auto& [file, size] : inventory.files().garbage().files) needed.insert(file);
  ASSIGN_OR_RETURN(const std::vector<FileId> files, folder.ListNumbers(folder.data_path()));
  Garbage unneeded;
  for (const FileId file : files) {
    if (needed.contains(file)) continue;
    ASSIGN_OR_RETURN(const auto opened, OpenNeeded(folder.files(), folder.DataPath(file)));
    ASSIGN_OR_RETURN(const int64_t size, opened->Size());
    // Even an empty file must count, or nothing would come to remove it.
    unneeded.bytes += unneeded.files.emplace_back(file, std::max<int64_t>(size, 1)).second;
  }
  inventory.files().AddGarbage(unneeded);
  if (!files.empty()) folder.SkipFileIds(files.back());
  return absl::OkStatus();
}

}  // namespace tensorops::server
