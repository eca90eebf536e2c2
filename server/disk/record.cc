#include "server/disk/record.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "server/disk/entry_file.h"

namespace tensorops::server {
namespace {

// Bounds the memory that writing or reading a spill takes.
constexpr int64_t kMostPatchBytes = 1 << 20;

}  // namespace

Record::~Record() {
  for (const FileId file : new_files_) disk_.folder->Discard(disk_.folder->DataPath(file));
}

absl::Status Record::AddContent(TensorId tensor, Bytes content) {
  if (std::ssize(content) > disk_.options.tuning.most_logged_tensor_bytes)
    return CopyToExtents(tensor, content);
  static constexpr int64_t kStart[] = {0};
  AddPatches(tensor, content, kStart, std::ssize(content));
  return absl::OkStatus();
}

absl::Status Record::AddChanges(TensorId tensor, Bytes content,
                                absl::Span<const Footprint* const> changed) {
  int64_t bytes = 0;
  for (const Footprint* footprint : changed)
    bytes += footprint->byte_size() + footprint->starts.byte_size();
  // Patches are written twice: once now, and once by a checkpoint.
  if (bytes > disk_.options.tuning.most_record_bytes && bytes >= std::ssize(content) / 2) {
    return CopyToExtents(tensor, content);
  }
  for (const Footprint* footprint : changed) AddPatchesInside(tensor, content, *footprint);
  return absl::OkStatus();
}

void Record::AddPatchesInside(TensorId tensor, Bytes content, const Footprint& footprint) {
  const int64_t size = std::ssize(content);
  const auto is_inside = [&](int64_t offset) { return offset + footprint.run_bytes <= size; };
  if (std::ranges::all_of(footprint.offsets(), is_inside))
    return AddPatches(tensor, content, footprint.offsets(), footprint.run_bytes);
  std::vector<int64_t>& inside = own_offsets_.emplace_front();
  int64_t first_cut = size;
  for (const int64_t offset : footprint.offsets()) {
    is_inside(offset) ? inside.push_back(offset) : void(first_cut = std::min(first_cut, offset));
  }
  AddPatches(tensor, content, inside, footprint.run_bytes);
  AddPatches(tensor, content, own_offsets_.emplace_front(1, first_cut), size - first_cut);
}

void Record::AddResize(TensorId tensor, const Tensor& resized, int64_t old_bytes) {
  Add(ResizeEntry{tensor, resized.shape()[0]});
  // The extent in which a cut falls must not bring its old rows back if the tensor grows again.
  const int64_t size = resized.byte_size();
  const int64_t cut =
      std::min(old_bytes, CeilDiv(size, disk_.extent_bytes) * disk_.extent_bytes) - size;
  if (cut <= 0) return;
  patches_.push_back({tensor, nullptr, cut, own_offsets_.emplace_front(1, size)});
  patch_bytes_ += patches_.back().encoded_size();
}

absl::Status Record::CopyToExtents(TensorId tensor, Bytes content) {
  return AddExtents(tensor, std::ssize(content),
                    [&](int64_t offset, absl::Span<std::byte> bytes, int /*worker*/) {
                      std::memcpy(bytes.data(), content.data() + offset, bytes.size());
                      return absl::OkStatus();
                    });
}

absl::Status Record::AddExtents(
    TensorId tensor, int64_t bytes,
    absl::FunctionRef<absl::Status(int64_t, absl::Span<std::byte>, int)> read) {
  caller_.will_block();
  ASSIGN_OR_RETURN(const std::vector<ExtentEntry> extents,
                   WriteExtents(*disk_.folder, tensor, bytes, disk_.extent_bytes,
                                [&](int64_t offset, absl::Span<std::byte> part, int worker) {
                                  RETURN_IF_ERROR(read(offset, part, worker));
                                  return caller_.Check();
                                }));
  extent_bytes_ += bytes;
  for (const ExtentEntry& extent : extents) {
    Add(extent);
    if (extent.file != 0) new_files_.push_back(extent.file);
  }
  return absl::OkStatus();
}

void Record::AddPatches(TensorId tensor, Bytes content, absl::Span<const int64_t> offsets,
                        int64_t run_bytes) {
  const size_t at_once = std::max<size_t>(kMostPatchBytes / (run_bytes + sizeof(int64_t)), 1);
  for (size_t first = 0; first < offsets.size(); first += at_once) {
    const absl::Span<const int64_t> part = offsets.subspan(first, at_once);
    for (int64_t skipped = 0; skipped < run_bytes; skipped += kMostPatchBytes) {
      patches_.push_back(
          {tensor, content.data(), std::min(kMostPatchBytes, run_bytes - skipped), part, skipped});
      patch_bytes_ += patches_.back().encoded_size();
    }
  }
}

absl::Status Record::SpillIfLarge() {
  if (patch_bytes_ <= disk_.options.tuning.most_record_bytes) return absl::OkStatus();
  caller_.will_block();
  Folder& folder = *disk_.folder;
  const FileId id = folder.NewFileId();
  ASSIGN_OR_RETURN(EntryFileWriter file, EntryFileWriter::Create(folder, folder.DataPath(id), id));
  for (const LivePatch& patch : patches_) {
    RETURN_IF_ERROR(caller_.Check());
    RETURN_IF_ERROR(file.Add(patch));
  }
  ASSIGN_OR_RETURN(const int64_t size, std::move(file).Finish());
  new_files_.push_back(id);
  spill_ = {id, size};
  Add(spill_);
  return folder.files().SyncFolder(folder.data_path());
}

}  // namespace tensorops::server
