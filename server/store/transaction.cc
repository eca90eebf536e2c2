#include "server/store/transaction.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {

Transaction::Transaction(StoreContext& store, const StoredNames& names, const RequestEntry* id,
                         const Caller& caller)
    : store_(store),
      names_(names),
      id_(id),
      caller_(caller),
      locks_(store.writer_locks, names.read_only, names.written) {}

absl::Status Transaction::Begin(const Versions& if_versions) {
  RETURN_IF_ERROR(locks_.Acquire(caller_));
  RETURN_IF_ERROR(caller_.Check());
  snapshot_ = store_.catalog.Take(names_);
  return CheckVersions(if_versions, [&](const Name& name) -> auto& { return Find(name); });
}

absl::Status Transaction::AwaitEarlierCommits() {
  ASSIGN_OR_RETURN(const bool settled, store_.catalog.AwaitSettled(snapshot_, caller_));
  // A commit that had given up the writers' locks can be doomed only by a failure of the log.
  return settled ? absl::OkStatus() : store_.disk->failure();
}

absl::Status Transaction::Refuse(const absl::Status& status) {
  locks_.Release();
  if (OutcomeOf(status) == WriteOutcome::kUnknown) return status;
  RETURN_IF_ERROR(AwaitEarlierCommits());
  return status;
}

std::optional<RequestEntry> Transaction::IdEntry(const Versions& versions) const {
  if (id_ == nullptr) return std::nullopt;
  RequestEntry entry = *id_;
  if (entry.micros == 0) entry.micros = absl::ToUnixMicros(absl::Now());
  for (const auto& [name, version] : versions) entry.versions.push_back(version);
  return entry;
}

void Transaction::RetireReplaced(const Changes& changes) {
  for (const auto& [name, stored] : changes) {
    const StoredTensor& old = Find(name);
    if (old && old.storage != stored.storage)
      store_.downloads.Retire(*old.storage->tensor.buffer());
  }
}

void Transaction::Publish(const Changes& changes, const Versions& versions) {
  RetireReplaced(changes);
  store_.catalog.Publish(changes);
  if (const std::optional<RequestEntry> id = IdEntry(versions))
    store_.ids.Record(*id, AppliedWrite::kNotLogged);
}

const std::vector<UndoRecord>& Transaction::Stage(Changes changes,
                                                  std::vector<UndoRecord> undo_log) {
  staged_ = std::make_shared<PendingCommit>();
  staged_->changes = std::move(changes);
  staged_->undo_log = std::move(undo_log);
  for (const Name& name : names_.read_only) {
    if (!Find(name).durable()) staged_->read_unlogged.push_back(name);
  }
  store_.catalog.AddPending(staged_);
  return staged_->undo_log;
}

absl::StatusOr<Position> Transaction::Append(const Changes& changes, const Versions& versions,
                                             RecordBuilder build) {
  std::optional<RequestEntry> id;
  const auto build_all = [&](Record& record) {
    for (const auto& [name, stored] : changes) {
      const StoredTensor& old = Find(name);
      if (old.storage == stored.storage) {
        if (stored.durable()) record.Add(VersionEntry{stored.storage->id, stored.version});
        continue;
      }
      if (old.durable()) record.Add(DropEntry{old.storage->id});
      if (!stored.durable()) continue;
      const Tensor& tensor = stored.storage->tensor;
      record.Add(TensorEntry{stored.storage->id, name, std::to_underlying(tensor.dtype()),
                             tensor.shape(), stored.version});
    }
    RETURN_IF_ERROR(build(record));
    id = IdEntry(versions);
    if (id) record.Add(*id);
    return absl::OkStatus();
  };
  const bool only_drops =
      std::ranges::none_of(changes, [](const auto& change) { return change.second.durable(); });
  Position end = 0;
  RETURN_IF_ERROR(store_.disk->Append(build_all, only_drops, caller_, [&](Position position) {
    end = position;
    if (staged_ != nullptr) staged_->position = position;
    if (id) store_.ids.Record(*id, position);
  }));
  return end;
}

absl::Status Transaction::AwaitDurable(Position position) {
  caller_.will_block();
  return WithOutcome(WriteOutcome::kUnknown, store_.disk->AwaitDurable(position));
}

absl::Status Transaction::Commit(const Versions& versions, RecordBuilder build) {
  const absl::StatusOr<Position> position = Append(staged_->changes, versions, build);
  if (!position.ok()) {
    store_.catalog.Doom(*staged_);
    RollBackStaged();
    return position.status();
  }
  locks_.Release();
  const absl::Status status = AwaitDurable(*position);
  store_.catalog.Settle(store_.disk->durable());
  if (status.ok()) {
    RetireReplaced(staged_->changes);
    return status;
  }
  store_.catalog.Doom(*staged_);
  locks_.AcquireRegardless(caller_);
  RollBackStaged();
  return status;
}

absl::Status Transaction::CommitUnstaged(const Changes& changes, const Versions& versions,
                                         RecordBuilder build) {
  ASSIGN_OR_RETURN(const Position position, Append(changes, versions, build));
  return AwaitDurable(position);
}

void Transaction::RollBackStaged() {
  LockTable::Locks memory(store_.memory_locks, {}, names_.written);
  memory.AcquireRegardless(caller_);
  RollBack(store_.catalog.Withdraw(*staged_));
}

}  // namespace tensorops::server
