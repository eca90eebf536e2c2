// The writes that have been applied, by request id, and those that are under way.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/base/caller.h"
#include "server/store/chosen_ids.h"
#include "server/store/numbered_ids.h"

namespace tensorops::server {

// Thread-safe. Its memory lies outside the pool, so ids never crowd out a read.
class RequestIds {
 public:
  RequestIds(absl::Duration lifetime, int64_t memory_limit);

  // The entry that would record a write with this id, without its fingerprint and versions.
  static RequestEntry EntryFor(absl::string_view request_id);

  // Returns the write that was applied with this id, after waiting for one that is under way. If
  // there is none, the id is the caller's until it calls Release. A failure has its outcome.
  absl::StatusOr<std::optional<AppliedWrite>> Claim(const RequestEntry& id,
                                                    absl::Duration resent_after,
                                                    const Caller& caller);
  void Release(const RequestEntry& id);

  // `position` is the end of the write's log record, or AppliedWrite::kNotLogged.
  void Record(const RequestEntry& entry, Position position);

  // Keeps a new id from expiring for as long as the result lives.
  std::shared_ptr<void> Pin(const RequestEntry& id);

  // List gives the entries for a manifest as of `end`, and Restore takes them back, or those of the
  // log.
  absl::Status List(Position end, EntryVisitor visit) const;
  void Restore(const Entry& entry);

  int64_t bytes() const;

 private:
  absl::StatusOr<const AppliedWrite*> FindNumbered(const RequestEntry& id)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<const AppliedWrite*> FindChosen(const RequestEntry& id,
                                                 absl::Duration resent_after)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const absl::Duration lifetime_;
  mutable absl::Mutex mutex_;
  absl::CondVar released_;
  absl::flat_hash_set<Hash128> claimed_ ABSL_GUARDED_BY(mutex_);
  NumberedIds numbered_ ABSL_GUARDED_BY(mutex_);
  ChosenIds chosen_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorops::server
