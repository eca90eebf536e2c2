// Requests that run under one holder's locks, and are committed together.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "server/backend/backend.h"
#include "server/disk/journal.h"
#include "server/store/catalog.h"
#include "server/store/downloads.h"
#include "server/store/lock_table.h"

namespace tensorops::server {

// A request that is ready to run, on its own thread or on that of a writer ahead of it.
struct PendingRequest : LockTable::Ticket {
  PendingRequest(const StoredNames& locks, Request& request, const Caller& caller)
      : Ticket(locks), request(request), caller(caller) {}

  Request& request;
  const Caller& caller;
  bool is_delete = false;        // Of the one written name.
  bool consumes_inputs = false;  // Then it can run only once.
  Allocator* allocator = nullptr;
  std::optional<RequestRow> record;  // Set if it writes with an id. The group completes it.

  absl::StatusOr<Reply> result;
};

// What the store's requests share.
struct StoreContext {
  MemoryPool& pool;
  ThreadPool& threads;
  Journal& journal;
  Catalog& catalog;
  Downloads& downloads;
};

using Lookup = absl::FunctionRef<StoredTensor(const Name&)>;

// FAILED_PRECONDITION unless every tensor is at its version.
absl::Status CheckVersions(const Versions& if_versions, Lookup find);

// Whether the request's writes go to disk. INVALID_ARGUMENT if only some would.
absl::StatusOr<bool> WritesDurably(const Request& request, Lookup find);

// Whether the run must keep patches, since something after it can still fail.
bool NeedsUndo(const Request& request, bool durable);

class CommitGroup {
 public:
  explicit CommitGroup(const StoreContext& store) : store_(store) {}

  // Sets the pending's result. Later jobs see its writes, and nobody else does before Commit.
  void Run(PendingRequest& pending);

  bool syncs() const { return durable_; }

  // It syncs, and is still small.
  bool can_add_writers() const;

  // If this fails, every write is undone and every pending's result is the error.
  void Commit();

 private:
  StoredTensor Find(const Name& name) const;
  absl::StatusOr<Reply> Delete(PendingRequest& pending);
  absl::StatusOr<Reply> Execute(PendingRequest& pending);
  RunOptions OptionsFor(const PendingRequest& pending, bool durable) const;
  absl::Status Detach(const PendingRequest& pending, Reply& reply) const;
  absl::StatusOr<StoredTensor> Written(const PendingRequest& pending, StoredWrite& write,
                                       bool durable) const;
  void Record(PendingRequest& pending, const Reply& reply, bool durable);
  Changes CollectChanges() const;
  void RefreshChecksums(Changes& changes) const;

  const StoreContext& store_;
  absl::InlinedVector<PendingRequest*, 1> requests_;
  Catalog::Entries staged_;
  std::vector<UndoRecord> undo_log_;
  std::vector<RequestRow> records_;
  int64_t changed_bytes_ = 0;
  bool durable_ = false;
};

}  // namespace tensorops::server
