// A file system in memory that knows what has been synced, so that a test can cut its power.
//
// It promises no more than POSIX does. A power cut keeps or loses each unsynced sector, each change
// of a file's size and each change to a folder by itself.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "server/disk/file_system.h"

namespace tensorops::server {

class SimulatedDisk final : public FileSystem {
 public:
  // A call that changes the disk.
  struct Call {
    std::string action;  // Such as "write" or "sync".
    Path path;
  };

  static constexpr int kIgnored = -1;

  // Runs before each such call, with no lock held. It returns 0 to let the call through, an errno
  // to fail it, or kIgnored to have it succeed and do nothing.
  using Hook = std::function<int(const Call&)>;

  // The disk starts with the folder that holds `data_dir`.
  explicit SimulatedDisk(const Path& data_dir);

  // Copies a real folder to the same path here, as if it had been synced.
  void Import(const Path& folder);

  // No call may be under way.
  void SetHook(Hook hook) { hook_ = std::move(hook); }

  // What the next process finds if this one is killed now. What was not synced still is not.
  std::unique_ptr<SimulatedDisk> AfterKill() const;

  // The same after a power cut, which keeps each unsynced change with the chance `kept`.
  std::unique_ptr<SimulatedDisk> AfterPowerCut(double kept, std::mt19937_64& random) const;

  // Every file's bytes.
  std::map<Path, std::string> Files() const;
  // Gives a file other bytes, as damage does.
  void Overwrite(const Path& path, const std::string& bytes);

  absl::StatusOr<std::unique_ptr<File>> Open(const Path& path, Mode mode) override;
  absl::Status Rename(const Path& from, const Path& to) override;
  absl::Status Remove(const Path& path) override;
  absl::Status MakeFolder(const Path& path) override;
  absl::Status SyncFolder(const Path& path) override;
  absl::StatusOr<std::vector<std::string>> List(const Path& path) override;
  absl::StatusOr<int64_t> FreeBytes(const Path& /*path*/) override { return int64_t{1} << 40; }
  absl::StatusOr<std::shared_ptr<void>> TryLock(const Path& /*path*/) override {
    return std::make_shared<int>();
  }

 private:
  class OpenFile;

  using NodeId = size_t;
  using Entries = std::map<std::string, NodeId>;
  static constexpr NodeId kNone = 0;
  static constexpr NodeId kRoot = 1;

  // A write or, with no bytes, a new size.
  struct FileChange {
    size_t offset = 0;
    std::string bytes;
  };

  // Takes one name away and gives another, in one step. Either may be empty.
  struct FolderChange {
    std::string removed;
    std::string added;
    NodeId node = kNone;
  };

  struct Node {
    bool is_folder = false;
    std::string bytes;
    std::string synced_bytes;
    std::vector<FileChange> file_changes;
    Entries entries;
    Entries synced_entries;
    std::vector<FolderChange> folder_changes;
  };

  static void Apply(const FileChange& change, std::string& bytes);
  static void Apply(const FolderChange& change, Entries& entries);
  static void SyncSome(Node& node, double kept, std::mt19937_64& random);

  // Asks the hook, and then runs `change` under the lock with the errno, or 0.
  absl::Status Change(const Call& call, const std::function<void(int error)>& change);
  absl::Status Sync(const Path& path, NodeId node);
  NodeId Find(const Path& path) const;
  NodeId Add(const Path& path, bool is_folder);
  Node& Edit(NodeId node);
  void Record(NodeId file, const FileChange& change);
  void Record(const Path& folder, const FolderChange& change);
  void Collect(const Path& path, NodeId node, std::map<Path, std::string>& files) const;

  const Path data_dir_;
  Hook hook_;
  mutable std::mutex mutex_;
  // Copies of the disk share the nodes that neither has changed.
  std::vector<std::shared_ptr<const Node>> nodes_;
  std::mt19937_64 random_;
};

}  // namespace tensorops::server
