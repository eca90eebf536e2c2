// The stored tensors by name: as of the last durable commit for readers, and with the commits that
// are still on their way to the disk for writers.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/synchronization/mutex.h"
#include "server/backend/backend.h"
#include "server/disk/entries.h"

namespace tensorops::server {

class BandedUpdate;

struct StoredAttributes {
  // Takes what they need from the pool. The result is null if there are none.
  static absl::StatusOr<std::shared_ptr<const StoredAttributes>> Of(Attributes values,
                                                                    MemoryPool& pool);

  Attributes values;
  Reservation memory;
};

// What stays the same while only a tensor's elements change. The name's locks guard those.
struct Storage {
  // Takes from the pool the heap that a durable tensor of one element needs, so that even empty
  // tensors count against the memory limit.
  static absl::StatusOr<std::shared_ptr<Storage>> For(const Name& name, Attributes attributes,
                                                      MemoryPool& pool);

  Tensor tensor;    // Its buffer may be longer, until it has been trimmed.
  TensorId id = 0;  // 0 if it is ephemeral.
  std::shared_ptr<const StoredAttributes> attributes;
  std::shared_ptr<const Reservation> bookkeeping;
};

struct StoredTensor {
  std::shared_ptr<Storage> storage;  // Null if absent.
  Version version = kAbsent;
  std::shared_ptr<BandedUpdate> update;  // Set while this version is being applied to memory.

  explicit operator bool() const { return storage != nullptr; }
  bool durable() const { return storage != nullptr && storage->id != 0; }
  Listing listing(const Name& name) const;
};

// Sorted by name. An absent tensor is a delete.
using Changes = absl::InlinedVector<std::pair<Name, StoredTensor>, 1>;

// A commit that has changed memory, and that nobody but later writers may see until it is durable.
struct PendingCommit {
  static constexpr Position kNotLogged = UINT64_MAX;

  enum class State : uint8_t {
    kPending,
    kVisible,
    kDoomed,  // It will never be durable, and its writer is about to roll it back.
  };

  Changes changes;
  // The names that it only read and that have no durable tensor. A write to one needs no sync, and
  // so must wait, or it would show before this commit does.
  Names read_unlogged;
  std::vector<UndoRecord> undo_log;
  std::atomic<Position> position = kNotLogged;  // The end of its record.
  State state = State::kPending;                // The catalog's mutex guards it.
};

// A name's state at one instant.
struct NameState {
  // What writers build on.
  const StoredTensor& Latest(const Name& name) const;

  StoredTensor visible;
  absl::InlinedVector<std::shared_ptr<PendingCommit>, 4> pending;  // The oldest first.
};

// Some names' states, all at the same instant.
class CatalogView {
 public:
  // The name must be one of those that the view was taken of.
  const NameState& operator[](const Name& name) const;
  const StoredTensor& Visible(const Name& name) const { return (*this)[name].visible; }
  const StoredTensor& Latest(const Name& name) const { return (*this)[name].Latest(name); }
  bool has_pending() const;

  auto begin() const { return states_.begin(); }
  auto end() const { return states_.end(); }

 private:
  friend class Catalog;

  absl::InlinedVector<std::pair<const Name*, NameState>, 1> states_;  // Sorted.
};

// Thread-safe.
class Catalog {
 public:
  // `names` must outlive the view.
  CatalogView Take(const StoredNames& names) const;
  StoredTensor Find(const Name& name) const;  // As readers see it.
  Name NameOf(TensorId id) const;             // The same. Empty if no name has that tensor.

  // It stops early once the attributes pass a few MiB.
  std::vector<Listing> List(const Name& prefix, const Name& after, int count) const;
  int64_t count() const;
  int64_t bytes() const;

  // Makes changes visible at once. None of their names has a pending commit.
  void Publish(const Changes& changes);

  // The caller of these two holds the writers' locks of the commit's names. Withdraw takes the
  // commit away, with any later ones on those names, and returns the writes to roll back, in order.
  void AddPending(const std::shared_ptr<PendingCommit>& commit);
  std::vector<UndoRecord> Withdraw(const PendingCommit& commit);

  // Makes visible the pending commits whose records end by `durable`.
  void Settle(Position durable);

  // Says that a pending commit will never be durable, before its writer can get the locks to
  // withdraw it.
  void Doom(PendingCommit& commit);
  void DoomAll();

  // Waits for the view's pending commits. True if they are all visible now, and false if one is
  // doomed.
  absl::StatusOr<bool> AwaitSettled(const CatalogView& view, const Caller& caller);

 private:
  using Replaced = absl::InlinedVector<StoredTensor, 2>;

  void Show(const Name& name, const StoredTensor& stored, Replaced& replaced)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Forget(const Name& name, const PendingCommit& commit) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  absl::CondVar settled_;
  absl::btree_map<Name, NameState> states_ ABSL_GUARDED_BY(mutex_);
  absl::btree_map<TensorId, Name> names_
      ABSL_GUARDED_BY(mutex_);  // Of the visible durable tensors.
  std::vector<std::shared_ptr<PendingCommit>> pending_
      ABSL_GUARDED_BY(mutex_);  // In the order added.
  int64_t count_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorops::server
