#include "client/cli/backup/chain.h"

#include <algorithm>
#include <cerrno>

#include "core/base/read_file.h"
#include "core/base/status.h"

namespace tensorops::cli {
namespace {

// Well below the usual limit of 1,024 descriptors.
constexpr size_t kMaxOpenFiles = 256;

absl::StatusOr<Manifest> ReadManifest(const FolderReader& folder) {
  RETURN_IF_ERROR(folder.Verify(kManifestFile));
  const std::string path = folder.path() / kManifestFile;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Manifest> manifest = ParseManifest(text);
  if (!manifest.ok()) return WithContext(path, manifest.status());
  return manifest;
}

// No chain can be a circle, since an identity covers the manifest that holds the next one.
absl::StatusOr<FolderReader> OpenBase(const FolderReader& folder, const BaseBackup& since) {
  const std::string path = std::filesystem::weakly_canonical(folder.path() / since.folder);
  const std::string link = absl::StrCat(folder.path().string(), " holds the changes since ", path);
  absl::StatusOr<FolderReader> base = FolderReader::Open(path);
  if (!base.ok()) return WithContext(link, base.status());
  if (base->Identity() == since.identity) return base;
  return InvalidArgument(link, ", but that is now another backup, or its checksums are damaged");
}

}  // namespace

absl::StatusOr<std::unique_ptr<BackupChain>> BackupChain::Open(
    const std::filesystem::path& folder) {
  std::unique_ptr<BackupChain> chain(new BackupChain());
  std::vector<FolderReader>& folders = chain->folders_;
  std::vector<Manifest> manifests;
  do {
    ASSIGN_OR_RETURN(FolderReader next, folders.empty()
                                            ? FolderReader::Open(folder)
                                            : OpenBase(folders.back(), *manifests.back().since));
    ASSIGN_OR_RETURN(manifests.emplace_back(), ReadManifest(next));
    folders.push_back(std::move(next));
  } while (manifests.back().since);
  for (; !manifests.empty(); manifests.pop_back()) {
    chain->AddLayers(manifests.size() - 1, std::move(manifests.back()));
  }
  return chain;
}

void BackupChain::AddLayers(size_t folder, Manifest manifest) {
  for (const Name& name : manifest.removed) tensors_.erase(name);
  for (auto& [listing, location] : manifest.entries) {
    LayeredTensor& tensor = tensors_[listing.name];
    tensor.layers.push_back({folder, std::move(location), *ByteSize(listing.type)});
    tensor.listing = std::move(listing);
  }
}

std::vector<Listing> BackupChain::List() const {
  std::vector<Listing> listings;
  listings.reserve(tensors_.size());
  for (const auto& [name, tensor] : tensors_) listings.push_back(tensor.listing);
  return listings;
}

const Listing* BackupChain::Find(const Name& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second.listing;
}

void BackupChain::KeepOnly(const Name& prefix) {
  std::erase_if(tensors_, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
}

absl::Status BackupChain::Verify() const {
  // For each folder and file: how far it must reach, and a tensor that needs that.
  std::map<std::pair<size_t, std::string>, std::pair<int64_t, const Name*>> needed;
  for (const auto& [name, tensor] : tensors_) {
    for (const Layer& layer : tensor.layers) {
      const Location& location = layer.location;
      auto& need = needed[{layer.folder, location.file}];
      if (const int64_t end = location.offset + location.size; end >= need.first) {
        need = {end, &name};
      }
    }
  }
  for (const auto& [file, need] : needed) {
    const absl::Status status = folders_[file.first].Verify(file.second, need.first);
    if (!status.ok()) return WithContext(*need.second, status);
  }
  return absl::OkStatus();
}

absl::Status BackupChain::Read(const Name& name, int64_t offset, absl::Span<std::byte> bytes) {
  std::ranges::fill(bytes, std::byte{0});
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return absl::OkStatus();
  const absl::MutexLock lock(&mutex_);
  size_t filled = 0;
  for (Layer& layer : found->second.layers) {
    const absl::Span<std::byte> inside =
        bytes.subspan(0, std::max<int64_t>(layer.tensor_bytes - offset, 0));
    // Rows that were cut come back as zeros.
    std::ranges::fill(bytes.first(std::max(filled, inside.size())).subspan(inside.size()),
                      std::byte{0});
    filled = inside.size();
    if (inside.empty()) continue;
    const auto read = [&](int64_t position, absl::Span<std::byte> target) {
      return ReadLayer(layer, position, target);
    };
    const bool is_full = layer.folder + 1 == folders_.size();
    const absl::Status status =
        is_full ? read(offset, inside)
                : layer.changes.Apply(offset, inside, layer.location.size, read);
    if (!status.ok()) {
      return WithContext((folders_[layer.folder].path() / layer.location.file).string(), status);
    }
  }
  return absl::OkStatus();
}

absl::Status BackupChain::ReadLayer(const Layer& layer, int64_t position,
                                    absl::Span<std::byte> bytes) {
  if (open_files_.size() > kMaxOpenFiles) open_files_.clear();
  const auto [entry, is_new] = open_files_.try_emplace({layer.folder, layer.location.file});
  OpenFile& file = entry->second;
  if (is_new) {
    file.stream.open(folders_[layer.folder].path() / layer.location.file, std::ios::binary);
  }
  // A seek drops the stream's buffer, which small reads in order can share.
  const int64_t start = layer.location.offset + position;
  if (file.position != start) file.stream.seekg(start);
  file.position = start + std::ssize(bytes);
  if (file.stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    return absl::OkStatus();
  }
  return file.stream.eof() ? InvalidArgument("it is cut short")
                           : absl::ErrnoToStatus(errno == 0 ? EIO : errno, "cannot read it");
}

}  // namespace tensorops::cli
