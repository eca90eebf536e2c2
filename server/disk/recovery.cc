#include "server/disk/recovery.h"

#include <fcntl.h>

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/base/status.h"
#include "server/disk/patch.h"

namespace tensorops::server {
namespace {

class Recovery {
 public:
  Recovery(const Folder& folder, const Context& context) : folder_(folder), context_(context) {}

  absl::Status Load(const TensorRow& row) {
    absl::StatusOr<RecoveredTensor> allocated = Allocate(row);
    if (!allocated.ok()) {
      return WithContext(absl::StrCat("raise --memory-limit to load ", folder_.path().string()),
                         allocated.status());
    }
    const Buffer& content = *allocated->tensor.buffer();
    ASSIGN_OR_RETURN(const int64_t file_size, Read(row.file, content));
    loaded_[row.file] = {result_.tensors.size(), file_size, file_size == content.size()};
    result_.files.insert(row.file);
    result_.tensors.push_back(*std::move(allocated));
    return absl::OkStatus();
  }

  absl::Status Replay(const PatchRow& row) {
    result_.patch_bytes += static_cast<int64_t>(row.size);
    const auto found = loaded_.find(row.file);
    if (found == loaded_.end()) return absl::OkStatus();  // The tensor is gone.
    Loaded& loaded = found->second;
    const Buffer& content = *result_.tensors[loaded.index].tensor.buffer();
    const auto apply = [&](Bytes patch) {
      // A small tensor starts as a patch, and has no whole file until a checkpoint makes one.
      loaded.whole |= loaded.file_size < content.size() && CoversAll(patch, content.size());
      if (ApplyPatch(patch, content)) return absl::OkStatus();
      return Damaged(folder_.database_path(), "a patch does not fit its tensor");
    };
    if (row.spill == 0) return apply(row.runs);
    result_.files.insert(row.spill);
    return ReadSpill(folder_.PathOf(row.spill), static_cast<int64_t>(row.size), apply);
  }

  absl::StatusOr<Recovered> Finish() && {
    for (auto& [row, tensor, checksum] : result_.tensors) {
      const Loaded& loaded = loaded_[row.file];
      if (!loaded.whole) {
        return Damaged(folder_.PathOf(row.file),
                       absl::StrCat("it has ", loaded.file_size, " bytes, but ", Quoted(row.name),
                                    " needs ", tensor.byte_size()));
      }
      checksum.Refresh(*tensor.buffer(), context_);
      if (checksum.value() != row.content_checksum) {
        return Damaged(folder_.PathOf(row.file),
                       absl::StrCat("the checksum of ", Quoted(row.name), " is wrong"));
      }
    }
    return std::move(result_);
  }

 private:
  struct Loaded {
    size_t index = 0;
    int64_t file_size = 0;
    bool whole = false;
  };

  absl::StatusOr<RecoveredTensor> Allocate(const TensorRow& row) const {
    ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(row.type, *context_.allocator));
    ASSIGN_OR_RETURN(ContentChecksum checksum,
                     ContentChecksum::Allocate(tensor.byte_size(), *context_.allocator));
    return RecoveredTensor{row, std::move(tensor), std::move(checksum)};
  }

  // Returns the file's size, which is 0 if it is missing.
  absl::StatusOr<int64_t> Read(FileId id, const Buffer& content) const {
    const absl::StatusOr<File> file = File::Open(folder_.PathOf(id), O_RDONLY);
    if (absl::IsNotFound(file.status())) return 0;
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR(file->Read(0, absl::MakeSpan(content.data(), content.size())));
    return file->Size();
  }

  const Folder& folder_;
  const Context& context_;
  absl::flat_hash_map<FileId, Loaded> loaded_;
  Recovered result_;
};

}  // namespace

absl::StatusOr<Recovered> Recover(const Folder& folder, Tables& tables, const Context& context) {
  Recovery recovery(folder, context);
  RETURN_IF_ERROR(tables.ForEachTensor([&](const TensorRow& row) { return recovery.Load(row); }));
  for (uint64_t next = 0, first = 1; next != first;) {
    first = next;
    RETURN_IF_ERROR(tables.VisitNextPatch(first, [&](const PatchRow& row) {
      next = row.id + 1;
      return recovery.Replay(row);
    }));
  }
  return std::move(recovery).Finish();
}

}  // namespace tensorops::server
