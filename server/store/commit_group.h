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
struct Job : LockTable::Ticket {
  Job(const StoredNames& locks, Request& request, const Caller& caller)
      : Ticket(locks), request(request), caller(caller) {}

  Request& request;
  const Caller& caller;
  bool is_delete = false;        // Of the one written name.
  bool consumes_inputs = false;  // Then it can run only once.
  Allocator* allocator = nullptr;
  std::optional<RequestRow> record;  // Set if it writes with an id. The batch completes it.

  absl::StatusOr<Reply> result;
};

// What the store's requests share.
struct Shared {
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

class Batch {
 public:
  explicit Batch(const Shared& shared) : shared_(shared) {}

  // Sets the job's result. Later jobs see its writes, and nobody else does before Commit.
  void Run(Job& job);

  bool syncs() const { return durable_; }

  // It syncs, and is still small.
  bool wants_company() const;

  // If this fails, every write is undone and every job's result is the error.
  void Commit();

 private:
  StoredTensor Find(const Name& name) const;
  absl::StatusOr<Reply> Delete(Job& job);
  absl::StatusOr<Reply> Execute(Job& job);
  RunOptions OptionsFor(const Job& job, bool durable) const;
  absl::Status Detach(const Job& job, Reply& reply) const;
  absl::StatusOr<StoredTensor> Written(const Job& job, StoredWrite& write, bool durable) const;
  void Record(Job& job, const Reply& reply, bool durable);
  Changes CollectChanges() const;
  void RefreshChecksums(Changes& changes) const;

  const Shared& shared_;
  absl::InlinedVector<Job*, 1> jobs_;
  Catalog::Entries staged_;
  std::vector<Patch> patches_;
  std::vector<RequestRow> records_;
  int64_t changed_bytes_ = 0;
  bool durable_ = false;
};

}  // namespace tensorops::server
