// One write's way through the store's locks, the catalog and the log.
//
// It holds the writers' locks of its names from Begin until its record is in the log, and not
// during the sync. So the next writer of a tensor builds on commits that are not durable yet.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/store_context.h"

namespace tensorops::server {

// Waits until the log is durable up to `position`, and shows the commits that are. A failure has
// the outcome "unknown".
absl::Status AwaitSync(StoreContext& store, Position position, const Caller& caller);

// A write whose record is in the log, and whose sync is still to come.
class LoggedWrite {
 public:
  // Waits for the sync, and shows the write. After a failure, memory is as it was before.
  absl::Status Finish(const Caller& caller) const;

 private:
  friend class Transaction;

  StoreContext* store_ = nullptr;
  std::shared_ptr<PendingCommit> commit_;
  std::vector<BufferPtr> replaced_;
};

class Transaction {
 public:
  using RecordBuilder = absl::FunctionRef<absl::Status(Record&)>;

  // `id` is null, or the entry to record the write by, which has no versions yet.
  Transaction(StoreContext& store, const StoredNames& names, const RequestEntry* id,
              const Caller& caller);

  // Takes the writers' locks, and checks the versions.
  absl::Status Begin(const Versions& if_versions);

  const StoredTensor& Find(const Name& name) const { return view_.Latest(name); }

  // Waits until the commits that this one builds on are durable. A write that is not logged must
  // call it before it changes anything.
  absl::Status AwaitEarlierCommits();

  // Returns a failure that changed nothing, once it cannot reveal a commit that is then lost.
  absl::Status Refuse(const absl::Status& status);

  // Shows a write that needs no log. The caller holds the memory locks of what it changed in place.
  void Publish(const Changes& changes, const Reply& reply);

  // Hides a logged write from readers until it is durable. The caller holds those same locks, and
  // gives them up before it calls Commit.
  const PendingCommit& Stage(Changes changes, std::vector<UndoRecord> undo_log);

  // Logs the staged write, and gives up the locks. The caller must finish the result. After a
  // failure,
  // memory is as it was before. `build` adds the tensors' bytes, and this the rest.
  absl::StatusOr<LoggedWrite> Commit(const Reply& reply, RecordBuilder build);

  // Logs a write that has not touched memory, and waits for the sync. It keeps the writers' locks.
  absl::Status CommitUnstaged(const Changes& changes, const Reply& reply, RecordBuilder build);

  // Shows what CommitUnstaged has logged. The caller holds the memory locks of the names.
  void PublishLogged(const Changes& changes);

 private:
  absl::StatusOr<Position> Append(const Changes& changes, const Reply& reply, RecordBuilder build);

  void AddCatalogEntries(const Changes& changes, Record& record) const;
  std::optional<RequestEntry> IdEntry(const Reply& reply) const;
  std::vector<BufferPtr> ReplacedBy(const Changes& changes) const;

  StoreContext& store_;
  const StoredNames& names_;
  const RequestEntry* const id_;
  const Caller& caller_;
  LockTable::Locks locks_;
  CatalogView view_;
  std::shared_ptr<PendingCommit> staged_;
};

// Runs `work` in a transaction on the sorted names `written`, once their earlier commits are
// durable.
absl::Status InTransaction(StoreContext& store, Names written, const Versions& if_versions,
                           const RequestEntry* id, const Caller& caller,
                           absl::FunctionRef<absl::Status(Transaction&)> work);

}  // namespace tensorops::server
