#include "server/format1/reader.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "absl/container/btree_map.h"
#include "core/base/status.h"

namespace tensorops::server::format1 {
namespace {

constexpr uint64_t kMostPatchBytes = 1 << 20;
constexpr int64_t kChecksumBlockBytes = 1024;

// A patch is a list of runs: an 8-byte offset, a 4-byte size and that many bytes. False if it is
// malformed, or does not fit.
bool ApplyPatch(Bytes patch, const Buffer& content) {
  uint64_t offset = 0;
  uint32_t size = 0;
  while (patch.size() >= sizeof(offset) + sizeof(size)) {
    std::memcpy(&offset, patch.data(), sizeof(offset));
    std::memcpy(&size, patch.data() + sizeof(offset), sizeof(size));
    patch.remove_prefix(sizeof(offset) + sizeof(size));
    if (size > patch.size() || std::cmp_greater(offset, content.size() - int64_t{size}))
      return false;
    std::ranges::copy(patch.first(size), content.data() + offset);
    patch.remove_prefix(size);
  }
  return patch.empty();
}

// A spill is a list of patches, each after its size and its checksum.
absl::Status ReadSpill(FileSystem& files, const Path& path, int64_t size,
                       absl::FunctionRef<absl::Status(Bytes)> visit) {
  ASSIGN_OR_RETURN(const auto spill, OpenNeeded(files, path));
  std::vector<std::byte> patch;
  for (int64_t offset = 0; offset < size; offset += std::ssize(patch)) {
    uint64_t header[2] = {};
    RETURN_IF_ERROR(spill->Read(offset, {reinterpret_cast<std::byte*>(header), sizeof(header)}));
    offset += sizeof(header);
    patch.resize(std::min(header[0], kMostPatchBytes));
    RETURN_IF_ERROR(spill->Read(offset, absl::MakeSpan(patch)));
    if (Hash(patch) != header[1]) return Damaged(path, "a checksum is wrong");
    RETURN_IF_ERROR(visit(patch));
  }
  return absl::OkStatus();
}

// The sum, over the blocks, of a hash of each block's 32-bit hash that is seeded with its number.
absl::StatusOr<uint64_t> ContentChecksum(const Buffer& content, const Context& context) {
  std::atomic<uint64_t> total = 0;
  RETURN_IF_ERROR(context.ParallelFor(
      CeilDiv(content.size(), kChecksumBlockBytes), kChecksumBlockBytes,
      [&](Range blocks, int /*worker*/) {
        uint64_t sum = 0;
        for (int64_t block = blocks.begin; block < blocks.end; ++block) {
          const auto hash = static_cast<uint32_t>(
              Hash(Bytes(content.data(), content.size())
                       .subspan(block * kChecksumBlockBytes, kChecksumBlockBytes)));
          sum += Hash(BytesOf(absl::MakeSpan(&hash, 1)), block);
        }
        total += sum;
      }));
  return total.load();
}

}  // namespace

absl::StatusOr<std::vector<RecoveredTensor>> ReadTensors(const Folder& folder, const Tables& tables,
                                                         const Context& context) {
  const auto path_of = [&](FileId file) {
    return folder.path() / "tensors" / absl::StrCat(file, ".bin");
  };
  absl::btree_map<FileId, std::pair<TensorRow, Tensor>> loaded;
  RETURN_IF_ERROR(tables.ForEachTensor([&](const TensorRow& row) {
    const absl::StatusOr<Tensor> tensor = Tensor::Allocate(row.entry.type(), *context.allocator);
    if (!tensor.ok())
      return WithContext(absl::StrCat("raise --memory-limit to load ", folder.path().string()),
                         tensor.status());
    loaded[row.entry.id] = {row, *tensor};
    // A small tensor starts as one patch, and has no file until a checkpoint makes one.
    const auto file = folder.files().Open(path_of(row.entry.id), FileSystem::Mode::kRead);
    if (file.ok()) return (*file)->Read(0, tensor->span<std::byte>());
    std::ranges::fill(tensor->span<std::byte>(), std::byte{0});
    return absl::IsNotFound(file.status()) ? absl::OkStatus() : file.status();
  }));
  RETURN_IF_ERROR(tables.ForEachPatch([&](const PatchRow& row) {
    const auto found = loaded.find(row.file);
    if (found == loaded.end()) return absl::OkStatus();  // The tensor is gone.
    const auto apply = [&](Bytes patch) {
      return ApplyPatch(patch, *found->second.second.buffer())
                 ? absl::OkStatus()
                 : Damaged(tables.path(), "a patch does not fit its tensor");
    };
    return row.spill == 0 ? apply(row.runs)
                          : ReadSpill(folder.files(), path_of(row.spill),
                                      static_cast<int64_t>(row.size), apply);
  }));
  std::vector<RecoveredTensor> tensors;
  for (auto& [file, both] : loaded) {
    auto& [row, tensor] = both;
    ASSIGN_OR_RETURN(const uint64_t checksum, ContentChecksum(*tensor.buffer(), context));
    if (checksum != row.content_checksum) {
      return Damaged(path_of(file),
                     absl::StrCat("the checksum of ", Quoted(row.entry.name), " is wrong"));
    }
    tensors.push_back({row.entry, std::move(tensor)});
  }
  return tensors;
}

}  // namespace tensorops::server::format1
