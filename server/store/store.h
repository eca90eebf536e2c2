// Named tensors in this process's memory, kept durable in a data folder.
//
// A request claims its id, locks its names, runs in a CommitGroup, and is committed. It waits for
// memory only while it holds no lock.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/parallel/thread_pool.h"
#include "core/tensor/memory_pool.h"
#include "server/backend/backend.h"
#include "server/backend/memory_gate.h"
#include "server/disk/journal.h"
#include "server/store/catalog.h"
#include "server/store/commit_group.h"
#include "server/store/downloads.h"
#include "server/store/lock_table.h"
#include "server/store/request_ids.h"

namespace tensorops::server {

struct StoreOptions {
  Path data_dir;
  JournalOptions journal;
  absl::Duration memory_wait = absl::Seconds(2);
};

class Store final : public Backend {
 public:
  // `pool` and `threads` must outlive the store, and the store its replies.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const StoreOptions& options, MemoryPool& pool,
                                                     ThreadPool& threads);

  absl::StatusOr<Reservation> Reserve(int64_t size, const Caller& caller) override {
    return gate_.Reserve(size, caller);
  }
  absl::StatusOr<Admission> Admit(const Request& request, absl::Span<const NamedType> inputs,
                                  int64_t input_bytes, const Caller& caller) override;
  absl::StatusOr<Reply> Execute(Request request, Admission admission,
                                const Caller& caller) override;
  absl::StatusOr<Plan> Infer(const Request& request, absl::Span<const NamedType> inputs,
                             const Caller& caller) override;
  absl::StatusOr<Reply> Delete(const Name& name, const RequestOptions& options,
                               uint64_t fingerprint, const Caller& caller) override;
  absl::StatusOr<std::vector<Listing>> List(const Name& prefix, const Name& after, int count,
                                            const Caller& caller) override;
  Usage GetUsage() override;

 private:
  Store(const StoreOptions& options, MemoryPool& pool, ThreadPool& threads);

  absl::Status Adopt(RecoveredTensor recovered);
  absl::StatusOr<Reply> RunOnce(Request& request, Admission* admission, const Caller& caller);
  absl::Status RunWithMemory(PendingRequest& pending, Admission& admission);
  absl::Status RunLocked(PendingRequest& pending);

  MemoryPool& pool_;
  ThreadPool& threads_;
  Catalog catalog_;
  LockTable locks_;
  Downloads downloads_;
  RequestIds ids_;
  MemoryGate gate_;
  std::unique_ptr<Journal> journal_;
};

}  // namespace tensorops::server
