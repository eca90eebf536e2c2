// The stored tensors by name, as of their last committed writes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/disk/content_checksum.h"
#include "server/disk/folder.h"

namespace tensorops::server {

// What stays the same across in-place writes. The name's lock guards the bytes and the checksum.
struct Storage {
  Tensor tensor;
  bool ephemeral = false;
  ContentChecksum checksum;  // Unused if ephemeral.
  Reservation bookkeeping;   // Makes even empty tensors count against the memory limit.

  // What `bookkeeping` should cover: the heap that a durable tensor of one element takes.
  static int64_t Overhead(const Name& name) { return 1152 + 2 * std::ssize(name); }
};

struct StoredTensor {
  std::shared_ptr<Storage> storage;  // Null if absent.
  Version version = kAbsent;
  FileId file = 0;  // 0 until the storage is on disk.

  explicit operator bool() const { return storage != nullptr; }
  bool durable() const { return storage != nullptr && !storage->ephemeral; }
};

class Catalog {
 public:
  using Entries = absl::btree_map<Name, StoredTensor>;

  StoredTensor Find(const Name& name) const;

  // Takes all the changes at once. An absent one is a delete.
  void Publish(const Entries& changes);

  std::vector<Listing> List(const Name& prefix, const Name& after, int count) const;

  int64_t count() const;
  int64_t bytes() const;

 private:
  mutable absl::Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
