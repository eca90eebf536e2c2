#include "server/store/transaction.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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
  view_ = store_.catalog.Take(names_);
  return CheckVersions(if_versions, [&](const Name& name) -> auto& { return Find(name); });
}

absl::Status Transaction::AwaitEarlierCommits() {
  ASSIGN_OR_RETURN(const bool settled, store_.catalog.AwaitSettled(view_, caller_));
  // With a sound log, a doomed commit still has its writers' locks, and so only read these names.
  return settled ? absl::OkStatus() : store_.disk->failure();
}

absl::Status Transaction::Refuse(const absl::Status& status) {
  locks_.Release();
  if (OutcomeOf(status) == WriteOutcome::kUnknown) return status;
  RETURN_IF_ERROR(AwaitEarlierCommits());
  return status;
}

std::optional<RequestEntry> Transaction::IdEntry(const Reply& reply) const {
  if (id_ == nullptr) return std::nullopt;
  RequestEntry entry = *id_;
  if (entry.micros == 0) entry.micros = absl::ToUnixMicros(absl::Now());
  for (const auto& [name, version] : reply.versions) entry.versions.push_back(version);
  for (const int64_t row : reply.first_rows) entry.versions.push_back(row);
  return entry;
}

std::vector<BufferPtr> Transaction::ReplacedBy(const Changes& changes) const {
  std::vector<BufferPtr> replaced;
  absl::flat_hash_set<const Buffer*> kept;
  for (const auto& [name, stored] : changes) {
    const StoredTensor& old = Find(name);
    if (old.storage == stored.storage) continue;
    if (old) replaced.push_back(old.storage->tensor.buffer());
    if (stored) kept.insert(stored.storage->tensor.buffer().get());
  }
  std::erase_if(replaced, [&](const BufferPtr& buffer) { return kept.contains(buffer.get()); });
  return replaced;
}

void Transaction::PublishLogged(const Changes& changes) {
  for (const BufferPtr& buffer : ReplacedBy(changes)) store_.downloads.Retire(*buffer);
  store_.catalog.Publish(changes);
}

void Transaction::Publish(const Changes& changes, const Reply& reply) {
  PublishLogged(changes);
  if (const std::optional<RequestEntry> id = IdEntry(reply))
    store_.ids.Record(*id, AppliedWrite::kNotLogged);
}

const PendingCommit& Transaction::Stage(Changes changes, std::vector<UndoRecord> undo_log) {
  staged_ = std::make_shared<PendingCommit>();
  staged_->changes = std::move(changes);
  staged_->undo_log = std::move(undo_log);
  for (const Name& name : names_.read_only) {
    if (!Find(name).durable()) staged_->read_unlogged.push_back(name);
  }
  store_.catalog.AddPending(staged_);
  return *staged_;
}

// A durable tensor is known by its id, under whichever name it was before.
void Transaction::AddCatalogEntries(const Changes& changes, Record& record) const {
  absl::flat_hash_map<TensorId, std::pair<const Name*, const Storage*>> dropped;
  for (const auto& [name, stored] : changes) {
    const StoredTensor& old = Find(name);
    if (old.durable() && old.storage != stored.storage)
      dropped[old.storage->id] = {&name, old.storage.get()};
  }
  std::vector<Entry> added;
  for (const auto& [name, stored] : changes) {
    if (!stored.durable()) continue;
    const auto& [tensor, id, attributes, bookkeeping] = *stored.storage;
    const auto attributes_entry = [&] {
      return AttributesEntry::Of(id, attributes ? attributes->values : Attributes());
    };
    const auto before = dropped.extract(id);
    if (before.empty() && Find(name).storage != stored.storage) {
      added.emplace_back(TensorEntry{id, name, std::to_underlying(tensor.dtype()), tensor.shape(),
                                     stored.version});
      if (attributes) added.emplace_back(attributes_entry());
      continue;
    }
    record.Add(VersionEntry{id, stored.version});
    if (before.empty()) continue;
    const auto [old_name, old] = before.mapped();
    if (*old_name != name) record.Add(RenameEntry{id, name});
    if (old->tensor.shape() != tensor.shape())
      record.AddResize(id, tensor, old->tensor.byte_size());
    if (old->attributes != attributes) record.Add(attributes_entry());
  }
  // A replay then frees the old tensors' memory before it needs the new ones'.
  for (const auto& [id, old] : dropped) record.Add(DropEntry{id});
  for (Entry& entry : added) record.Add(std::move(entry));
}

absl::StatusOr<Position> Transaction::Append(const Changes& changes, const Reply& reply,
                                             RecordBuilder build) {
  std::optional<RequestEntry> id;
  const auto build_all = [&](Record& record) {
    AddCatalogEntries(changes, record);
    RETURN_IF_ERROR(build(record));
    id = IdEntry(reply);
    if (id) record.Add(*id);
    return absl::OkStatus();
  };
  Position end = 0;
  RETURN_IF_ERROR(store_.disk->Append(build_all, caller_, [&](Position position) {
    end = position;
    if (staged_ != nullptr) staged_->position = position;
    if (id) store_.ids.Record(*id, position);
  }));
  return end;
}

absl::StatusOr<LoggedWrite> Transaction::Commit(const Reply& reply, RecordBuilder build) {
  if (absl::Status status = Append(staged_->changes, reply, build).status(); !status.ok()) {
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

absl::Status Transaction::CommitUnstaged(const Changes& changes, const Reply& reply,
                                         RecordBuilder build) {
  ASSIGN_OR_RETURN(const Position position, Append(changes, reply, build));
  return AwaitSync(store_, position, caller_);
}

absl::Status InTransaction(StoreContext& store, Names written, const Versions& if_versions,
                           const RequestEntry* id, const Caller& caller,
                           absl::FunctionRef<absl::Status(Transaction&)> work) {
  const StoredNames names{.written = std::move(written)};
  StoredNames widened;
  Transaction transaction(store, NamesToLock(names, if_versions, widened), id, caller);
  absl::Status status = transaction.Begin(if_versions);
  if (status.ok()) status = transaction.AwaitEarlierCommits();
  if (status.ok()) status = work(transaction);
  return status.ok() ? status : transaction.Refuse(status);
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
