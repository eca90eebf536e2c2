#include "tests/server/simulated_disk.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ranges>
#include <utility>

#include "core/base/read_file.h"

namespace tensorops::server {
namespace {

constexpr size_t kSectorBytes = 512;

}  // namespace

class SimulatedDisk::OpenFile final : public File {
 public:
  OpenFile(SimulatedDisk& disk, Path path, NodeId node)
      : disk_(disk), path_(std::move(path)), node_(node) {}

  const Path& path() const override { return path_; }

  absl::StatusOr<int64_t> Size() override {
    const std::scoped_lock lock(disk_.mutex_);
    return std::ssize(disk_.nodes_[node_]->bytes);
  }

  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) override {
    if (bytes.empty()) return absl::OkStatus();
    const std::scoped_lock lock(disk_.mutex_);
    const std::string& stored = disk_.nodes_[node_]->bytes;
    std::memset(bytes.data(), 0, bytes.size());
    stored.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(),
                std::min<size_t>(offset, stored.size()));
    return absl::OkStatus();
  }

  absl::Status Write(int64_t offset, Bytes bytes) override {
    return disk_.Change({"write", path_}, [&](int error) {
      // A write that fails may have done a part of its work, or all of it.
      const size_t size = error == 0 ? bytes.size() : disk_.random_() % 3 * bytes.size() / 2;
      if (size == 0) return;
      disk_.Record(node_, {static_cast<size_t>(offset),
                           {reinterpret_cast<const char*>(bytes.data()), size}});
    });
  }

  absl::Status Allocate(int64_t size) override {
    return disk_.Change({"extend", path_}, [&](int error) {
      if (error != 0 || size <= std::ssize(disk_.nodes_[node_]->bytes)) return;
      disk_.Record(node_, {static_cast<size_t>(size)});
    });
  }

  absl::Status Truncate(int64_t size) override {
    return disk_.Change({"truncate", path_}, [&](int error) {
      if (error == 0) disk_.Record(node_, {static_cast<size_t>(size)});
    });
  }

  absl::Status Sync() override { return disk_.Sync(path_, node_); }

 private:
  SimulatedDisk& disk_;
  const Path path_;
  const NodeId node_;
};

SimulatedDisk::SimulatedDisk(const Path& data_dir)
    : data_dir_(data_dir), nodes_{nullptr, std::make_shared<Node>(/*is_folder=*/true)} {}

void SimulatedDisk::Import(const Path& folder) {
  Add(folder, /*is_folder=*/true);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const NodeId node = Add(entry.path(), entry.is_directory());
    if (!entry.is_directory()) Record(node, {0, ReadFile(entry.path()).value()});
  }
  for (NodeId node = kRoot; node < nodes_.size(); ++node) SyncSome(Edit(node), 1, random_);
}

void SimulatedDisk::Apply(const FileChange& change, std::string& bytes) {
  const size_t end = change.offset + change.bytes.size();
  if (change.bytes.empty() || end > bytes.size()) bytes.resize(end);
  bytes.replace(change.offset, change.bytes.size(), change.bytes);
}

void SimulatedDisk::Apply(const FolderChange& change, Entries& entries) {
  entries.erase(change.removed);
  if (!change.added.empty()) entries[change.added] = change.node;
}

void SimulatedDisk::SyncSome(Node& node, double kept, std::mt19937_64& random) {
  std::bernoulli_distribution is_kept(kept);
  for (const FileChange& change : std::exchange(node.file_changes, {})) {
    if (change.bytes.empty() || kept == 0 || kept == 1) {
      if (is_kept(random)) Apply(change, node.synced_bytes);
      continue;
    }
    for (size_t at = 0, size = 0; at < change.bytes.size(); at += size) {
      size = kSectorBytes - (change.offset + at) % kSectorBytes;
      if (is_kept(random))
        Apply({change.offset + at, change.bytes.substr(at, size)}, node.synced_bytes);
    }
  }
  for (const FolderChange& change : std::exchange(node.folder_changes, {})) {
    if (is_kept(random)) Apply(change, node.synced_entries);
  }
}

std::unique_ptr<SimulatedDisk> SimulatedDisk::AfterKill() const {
  auto copy = std::make_unique<SimulatedDisk>(data_dir_);
  const std::scoped_lock lock(mutex_);
  copy->nodes_ = nodes_;
  return copy;
}

std::unique_ptr<SimulatedDisk> SimulatedDisk::AfterPowerCut(double kept,
                                                            std::mt19937_64& random) const {
  std::unique_ptr<SimulatedDisk> copy = AfterKill();
  for (NodeId id = kRoot; id < copy->nodes_.size(); ++id) {
    const Node& old = *copy->nodes_[id];
    if (old.file_changes.empty() && old.folder_changes.empty() && old.bytes == old.synced_bytes)
      continue;
    Node& node = copy->Edit(id);
    SyncSome(node, kept, random);
    node.bytes = node.synced_bytes;
    node.entries = node.synced_entries;
  }
  return copy;
}

void SimulatedDisk::Collect(const Path& path, NodeId node,
                            std::map<Path, std::string>& files) const {
  if (!nodes_[node]->is_folder) files[path] = nodes_[node]->bytes;
  for (const auto& [name, child] : nodes_[node]->entries) Collect(path / name, child, files);
}

std::map<Path, std::string> SimulatedDisk::Files() const {
  std::map<Path, std::string> files;
  const std::scoped_lock lock(mutex_);
  Collect(data_dir_.parent_path(), kRoot, files);
  return files;
}

void SimulatedDisk::Overwrite(const Path& path, const std::string& bytes) {
  const std::scoped_lock lock(mutex_);
  Edit(Find(path)) = {.bytes = bytes, .synced_bytes = bytes};
}

SimulatedDisk::NodeId SimulatedDisk::Find(const Path& path) const {
  NodeId node = kRoot;
  for (const Path& name : path.lexically_normal().lexically_relative(data_dir_.parent_path())) {
    if (name == "." || name.empty()) continue;
    const auto found = nodes_[node]->entries.find(name);
    if (found == nodes_[node]->entries.end()) return kNone;
    node = found->second;
  }
  return node;
}

SimulatedDisk::Node& SimulatedDisk::Edit(NodeId node) {
  const auto copy = std::make_shared<Node>(*nodes_[node]);
  nodes_[node] = copy;
  return *copy;
}

SimulatedDisk::NodeId SimulatedDisk::Add(const Path& path, bool is_folder) {
  nodes_.push_back(std::make_shared<Node>(is_folder));
  Record(path.parent_path(), {.added = path.filename(), .node = nodes_.size() - 1});
  return nodes_.size() - 1;
}

void SimulatedDisk::Record(NodeId file, const FileChange& change) {
  Node& node = Edit(file);
  Apply(change, node.bytes);
  node.file_changes.push_back(change);
}

void SimulatedDisk::Record(const Path& folder, const FolderChange& change) {
  Node& node = Edit(Find(folder));
  Apply(change, node.entries);
  node.folder_changes.push_back(change);
}

absl::Status SimulatedDisk::Change(const Call& call, const std::function<void(int error)>& change) {
  const int error = hook_ ? hook_(call) : 0;
  if (error == kIgnored) return absl::OkStatus();
  const std::scoped_lock lock(mutex_);
  change(error);
  return error == 0 ? absl::OkStatus() : FileError(error, call.action, call.path);
}

absl::Status SimulatedDisk::Sync(const Path& path, NodeId node) {
  return Change({"sync", path}, [&](int error) {
    // After a file's sync fails, Linux still gives its bytes to readers but never writes them
    // again.
    if (error == 0 || !nodes_[node]->is_folder) SyncSome(Edit(node), error == 0 ? 1 : 0.5, random_);
  });
}

absl::StatusOr<std::unique_ptr<File>> SimulatedDisk::Open(const Path& path, Mode mode) {
  if (mode == Mode::kCreate) {
    absl::Status status = Change({"create", path}, [&](int error) {
      if (error != 0 || Find(path.parent_path()) == kNone) return;
      if (Find(path) == kNone) {
        Add(path, /*is_folder=*/false);
      } else {
        Record(Find(path), FileChange());
      }
    });
    if (!status.ok()) return status;
  }
  const std::scoped_lock lock(mutex_);
  if (Find(path) == kNone) return FileError(ENOENT, "open", path);
  return std::make_unique<OpenFile>(*this, path, Find(path));
}

absl::Status SimulatedDisk::Rename(const Path& from, const Path& to) {
  return Change({"rename", from}, [&](int error) {
    if (error == 0) Record(from.parent_path(), {from.filename(), to.filename(), Find(from)});
  });
}

absl::Status SimulatedDisk::Remove(const Path& path) {
  return Change({"remove", path}, [&](int error) {
    if (error == 0 && Find(path) != kNone) Record(path.parent_path(), {.removed = path.filename()});
  });
}

absl::Status SimulatedDisk::MakeFolder(const Path& path) {
  return Change({"create", path}, [&](int error) {
    if (error == 0 && Find(path) == kNone) Add(path, /*is_folder=*/true);
  });
}

absl::Status SimulatedDisk::SyncFolder(const Path& path) {
  std::unique_lock lock(mutex_);
  const NodeId node = Find(path);
  lock.unlock();
  return node == kNone ? FileError(ENOENT, "open", path) : Sync(path, node);
}

absl::StatusOr<std::vector<std::string>> SimulatedDisk::List(const Path& path) {
  const std::scoped_lock lock(mutex_);
  if (Find(path) == kNone) return std::vector<std::string>();
  return std::ranges::to<std::vector>(nodes_[Find(path)]->entries | std::views::keys);
}

}  // namespace tensorops::server
