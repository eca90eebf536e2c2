#include "server/store/transaction.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensorops::server {
namespace {

// The caller holds the writers' locks.
void RollBackCommit(StoreContext& store, const PendingCommit& commit, const Names& written,
                    const Caller& caller) {
  LockTable::Locks memory(store.memory_locks, {}, written);
  memory.AcquireRegardless(caller);
  RollBack(store.catalog.Withdraw(commit));
}

}  // namespace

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
  // With a sound log, a doomed commit still has its writers' locks, and so only read these names.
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

std::vector<BufferPtr> Transaction::ReplacedBy(const Changes& changes) const {
  std::vector<BufferPtr> replaced;
  for (const auto& [name, stored] : changes) {
    const StoredTensor& old = Find(name);
    if (old && old.storage != stored.storage) replaced.push_back(old.storage->tensor.buffer());
  }
  return replaced;
}

void Transaction::Publish(const Changes& changes, const Versions& versions) {
  for (const BufferPtr& buffer : ReplacedBy(changes)) store_.downloads.Retire(*buffer);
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

absl::StatusOr<LoggedWrite> Transaction::Commit(const Versions& versions, RecordBuilder build) {
  if (absl::Status status = Append(staged_->changes, versions, build).status(); !status.ok()) {
    store_.catalog.Doom(*staged_);
    RollBackCommit(store_, *staged_, names_.written, caller_);
    return status;
  }
  locks_.Release();
  LoggedWrite logged;
  logged.store_ = &store_;
  logged.replaced_ = ReplacedBy(staged_->changes);
  logged.commit_ = std::move(staged_);
  return logged;
}

absl::Status Transaction::CommitUnstaged(const Changes& changes, const Versions& versions,
                                         RecordBuilder build) {
  ASSIGN_OR_RETURN(const Position position, Append(changes, versions, build));
  return AwaitSync(store_, position, caller_);
}

absl::Status LoggedWrite::Finish(const Caller& caller) const {
  absl::Status status = AwaitSync(*store_, commit_->position, caller);
  if (status.ok()) {
    for (const BufferPtr& buffer : replaced_) store_->downloads.Retire(*buffer);
    return status;
  }
  const Names written = std::ranges::to<Names>(commit_->changes | std::views::keys);
  LockTable::Locks locks(store_->writer_locks, commit_->read_unlogged, written);
  locks.AcquireRegardless(caller);
  RollBackCommit(*store_, *commit_, written, caller);
  return status;
}

absl::Status AwaitSync(StoreContext& store, Position position, const Caller& caller) {
  if (position > store.disk->durable()) caller.will_block();
  const absl::Status status = store.disk->AwaitDurable(position);
  store.catalog.Settle(store.disk->durable());
  // Whoever waits for another commit may hold locks that rolling this one back needs.
  if (!status.ok()) store.catalog.DoomAll();
  return WithOutcome(WriteOutcome::kUnknown, status);
}

}  // namespace tensorops::server
