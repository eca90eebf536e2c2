#include "server/store/writer.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "server/store/banded_update.h"
#include "server/store/resizing.h"
#include "server/store/transaction.h"
#include "server/store/write_kind.h"

namespace tensorops::server {
namespace {

Attributes Changed(const StoredAttributes* old, absl::Span<const AttributeChange* const> changes) {
  absl::btree_map<std::string, std::string> values;
  if (old != nullptr) values.insert(old->values.begin(), old->values.end());
  for (const AttributeChange* change : changes) {
    if (change->clear) values.clear();
    for (const std::string& key : change->remove) values.erase(key);
    for (const auto& [key, value] : change->set) values[key] = value;
  }
  return {values.begin(), values.end()};
}

class ProgramWrite {
 public:
  ProgramWrite(StoreContext& store, const Attempt& attempt, const RequestEntry* id)
      : store_(store),
        attempt_(attempt),
        request_(attempt.request),
        updated_(UpdatedNamesOf(request_.program)),
        transaction_(store, attempt.names, id, attempt.caller) {}

  // Sets `untrimmed` to the tensors whose buffers it may have left longer than they are.
  absl::StatusOr<Reply> Run(Names& untrimmed) && {
    absl::StatusOr<Reply> reply = RunLocked();
    if (reply.ok() ? has_cut_ : has_grown_) untrimmed = updated_;
    return reply.ok() ? std::move(reply) : transaction_.Refuse(reply.status());
  }

 private:
  auto Finder() const {
    return [this](const Name& name) -> auto& { return transaction_.Find(name); };
  }

  absl::StatusOr<Reply> RunLocked() {
    RETURN_IF_ERROR(transaction_.Begin(request_.options.if_versions));
    ASSIGN_OR_RETURN(kind_, WriteKind::Of(request_, updated_, Finder()));
    ASSIGN_OR_RETURN(first_version_, store_.disk->NewVersions(std::ssize(request_.stored.written),
                                                              attempt_.caller));
    std::optional<WholeUpdate> whole =
        AsBandedUpdate(store_, request_.program, request_.inputs, Finder());
    if (whole || !kind_.logged) RETURN_IF_ERROR(transaction_.AwaitEarlierCommits());
    return whole ? RunInBands(*std::move(whole)) : RunInterpreted();
  }

  Versions ReplyVersions() const {
    Versions versions;
    for (const Name& name : request_.stored.read_only)
      versions.emplace_back(name, transaction_.Find(name).version);
    Version version = first_version_;
    for (const Name& name : request_.stored.written) versions.emplace_back(name, version++);
    return versions;
  }

  std::vector<NamedTensor> Values(bool may_run_again) const {
    std::vector<NamedTensor> values = attempt_.TakeInputs(may_run_again);
    for (const Names* names : {&request_.stored.read_only, &request_.stored.written}) {
      for (const Name& name : *names) {
        if (const StoredTensor& stored = transaction_.Find(name))
          values.push_back({name, stored.storage->tensor});
      }
    }
    return values;
  }

  RunOptions Options() {
    RunOptions options{.context = attempt_.ContextWith(store_.threads),
                       .keep_undo_log = kind_.needs_undo};
    options.grow = [this](Buffer& buffer, int64_t size) {
      has_grown_ = true;
      return ResizeBuffer(store_, buffer, size);
    };
    const auto is_being_downloaded = [&](const Name& name) {
      const StoredTensor& stored = transaction_.Find(name);
      return stored && store_.downloads.AnyOf(*stored.storage->tensor.buffer());
    };
    if (std::ranges::any_of(updated_, is_being_downloaded)) {
      options.before_write = [this](const Name& name, const Footprint& footprint) {
        store_.downloads.BeforeWrite(*transaction_.Find(name).storage->tensor.buffer(),
                                     footprint.offsets(), footprint.run_bytes);
      };
    }
    return options;
  }

  absl::StatusOr<Reply> RunInterpreted() {
    LockTable::Locks memory(store_.memory_locks, {}, updated_);
    RETURN_IF_ERROR(memory.Acquire(attempt_.caller));
    ASSIGN_OR_RETURN(Outcome outcome,
                     RunProgram(request_.program, Values(/*may_run_again=*/false), Options()));
    std::ranges::sort(outcome.writes, {}, &StoredWrite::name);
    absl::StatusOr<Changes> changes = ChangesOf(outcome.writes);
    absl::StatusOr<Reply> reply =
        changes.ok() ? ReplyWith(std::move(outcome.outputs), store_, attempt_.allocator)
                     : changes.status();
    if (!reply.ok()) {
      RollBack(outcome.undo_log);
      return reply;
    }
    reply->versions = ReplyVersions();
    reply->first_rows = std::move(outcome.first_rows);
    has_cut_ = std::ranges::any_of(outcome.writes, [](const StoredWrite& write) {
      return write.tensor.byte_size() < write.tensor.buffer()->size();
    });
    if (kind_.logged) {
      const PendingCommit& staged =
          transaction_.Stage(*std::move(changes), std::move(outcome.undo_log));
      memory.Release();
      ASSIGN_OR_RETURN(LoggedWrite logged, transaction_.Commit(*reply, [&](Record& record) {
        return AddBytes(outcome.writes, staged, record);
      }));
      if (request_.accepts_unsynced && !has_cut_) {
        reply->await_sync = [logged = std::move(logged)] { return logged.Finish({}); };
      } else {
        RETURN_IF_ERROR(logged.Finish(attempt_.caller));
      }
    } else {
      transaction_.Publish(*changes, *reply);
    }
    for (const StoredWrite& write : outcome.writes) {
      if (write.is_zero) store_.prefaulter.Add(write.tensor);
    }
    return reply;
  }

  absl::StatusOr<Changes> ChangesOf(absl::Span<const StoredWrite> writes) const {
    Changes changes;
    for (const Name& name : request_.stored.written) {
      StoredTensor stored{transaction_.Find(name).storage, first_version_ + changes.size()};
      if (!writes.empty() && writes.front().name == name) {
        ASSIGN_OR_RETURN(stored.storage, StorageAfter(writes.front(), stored));
        writes.remove_prefix(1);
      }
      changes.emplace_back(name, std::move(stored));
    }
    if (!request_.program.attributes.empty()) RETURN_IF_ERROR(ChangeAttributes(changes));
    return changes;
  }

  absl::Status ChangeAttributes(Changes& changes) const {
    absl::flat_hash_map<absl::string_view, std::vector<const AttributeChange*>> by_name;
    for (const AttributeChange& change : request_.program.attributes)
      by_name[change.name].push_back(&change);
    for (auto& [name, stored] : changes) {
      if (!by_name.contains(name)) continue;
      if (!stored) return NoSuchTensor(name);
      RETURN_IF_ERROR(attempt_.caller.Check());
      stored.storage = std::make_shared<Storage>(*stored.storage);
      auto& attributes = stored.storage->attributes;
      ASSIGN_OR_RETURN(attributes,
                       StoredAttributes::Of(Changed(attributes.get(), by_name[name]), store_.pool));
    }
    return absl::OkStatus();
  }

  // `stored` has the old storage and the new version. A new durable tensor's id is its first
  // version, which no other has had.
  absl::StatusOr<std::shared_ptr<Storage>> StorageAfter(const StoredWrite& write,
                                                        const StoredTensor& stored) const {
    if (write.in_place && write.tensor.shape() == stored.storage->tensor.shape())
      return stored.storage;
    std::shared_ptr<Storage> storage;
    if (write.in_place) {
      storage = std::make_shared<Storage>(*stored.storage);
    } else {
      ASSIGN_OR_RETURN(storage, Storage::For(write.name, {}, store_.pool));
      storage->id = kind_.durable ? stored.version : 0;
      if (stored && !request_.program.overwrite) storage->attributes = stored.storage->attributes;
    }
    storage->tensor = write.tensor;
    return storage;
  }

  absl::Status AddBytes(absl::Span<const StoredWrite> writes, const PendingCommit& staged,
                        Record& record) const {
    if (!kind_.durable) return absl::OkStatus();
    for (const StoredWrite& write : writes) {
      const TensorId id =
          std::ranges::lower_bound(staged.changes, write.name, {}, &Changes::value_type::first)
              ->second.storage->id;
      const Bytes content = write.tensor.span<const std::byte>();
      if (!write.in_place) {
        if (!write.is_zero) RETURN_IF_ERROR(record.AddContent(id, content));
        continue;
      }
      absl::InlinedVector<const Footprint*, 1> changed;
      for (const UndoRecord& undo : staged.undo_log) {
        if (undo.target == write.tensor.buffer()) changed.push_back(&undo.footprint);
      }
      RETURN_IF_ERROR(record.AddChanges(id, content, changed));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Reply> RunInBands(WholeUpdate whole) {
    const Caller& caller = attempt_.caller;
    caller.will_block();
    std::vector<NamedType> types;
    for (const NamedTensor& value : Values(/*may_run_again=*/true))
      types.push_back({value.name, value.tensor.type()});
    RETURN_IF_ERROR(
        CheckProgram(request_.program, types, {.context = {.threads = &store_.threads}}).status());
    const Name& name = request_.stored.written.front();
    const std::shared_ptr<Storage> storage = transaction_.Find(name).storage;
    ASSIGN_OR_RETURN(
        const std::shared_ptr<BandedUpdate> update,
        BandedUpdate::Create(std::move(whole), storage->tensor, store_.tuning.band_bytes,
                             store_.downloads, attempt_.ContextWith(store_.threads)));
    Reply reply{.versions = ReplyVersions()};
    const Changes applying = {{name, {storage, first_version_, update}}};
    if (kind_.logged) {
      const auto compute = [&](int64_t offset, absl::Span<std::byte> bytes, int worker) {
        if (caller.stopping != nullptr && *caller.stopping) return Stopping();
        update->Compute(offset, bytes, worker);
        return absl::OkStatus();
      };
      RETURN_IF_ERROR(transaction_.CommitUnstaged(applying, reply, [&](Record& record) {
        return record.AddExtents(storage->id, storage->tensor.byte_size(), compute);
      }));
    }
    // The readers of the old version must finish before any band changes.
    LockTable::Locks memory(store_.memory_locks, {}, updated_);
    memory.AcquireRegardless(caller);
    kind_.logged ? transaction_.PublishLogged(applying) : transaction_.Publish(applying, reply);
    memory.Release();
    update->ApplyAll(store_.threads);
    store_.catalog.Publish({{name, {storage, first_version_}}});
    return reply;
  }

  StoreContext& store_;
  const Attempt& attempt_;
  const Request& request_;
  const Names updated_;
  Transaction transaction_;
  WriteKind kind_;
  bool has_grown_ = false;
  bool has_cut_ = false;
  Version first_version_ = kAbsent;  // The written names get this and those after it, in order.
};

}  // namespace

std::optional<WholeUpdate> AsBandedUpdate(const StoreContext& store, const Program& program,
                                          absl::Span<const NamedTensor> inputs, Lookup find) {
  if (program.steps.empty() || program.steps.back().results.size() != 1) return std::nullopt;
  const Name& result = program.steps.back().results.front();
  if (!IsStored(result) || !find(result) ||
      find(result).storage->tensor.byte_size() < store.tuning.least_banded_bytes) {
    return std::nullopt;
  }
  return WholeUpdate::Of(program, [&](const Name& name) {
    if (IsStored(name)) return find(name) ? find(name).storage->tensor : Tensor();
    const NamedTensor* const input = std::ranges::find(inputs, name, &NamedTensor::name);
    return input != inputs.end() ? input->tensor : Tensor();
  });
}

absl::StatusOr<Reply> RunWrite(StoreContext& store, const Attempt& attempt,
                               const RequestEntry* id) {
  Names untrimmed;
  absl::StatusOr<Reply> reply = ProgramWrite(store, attempt, id).Run(untrimmed);
  if (!untrimmed.empty()) TrimBuffers(store, untrimmed, attempt.caller);
  return reply;
}

absl::Status RunDelete(StoreContext& store, const StoredNames& names, const Versions& if_versions,
                       const RequestEntry* id, const Caller& caller) {
  const Name& name = names.written.front();
  Transaction transaction(store, names, id, caller);
  const absl::Status status = [&] {
    RETURN_IF_ERROR(transaction.Begin(if_versions));
    const StoredTensor& stored = transaction.Find(name);
    if (!stored) return NoSuchTensor(name);
    const Changes changes = {{name, {}}};
    if (stored.durable()) {
      transaction.Stage(changes, {});
      ASSIGN_OR_RETURN(const LoggedWrite logged,
                       transaction.Commit({}, [](Record& /*record*/) { return absl::OkStatus(); }));
      return logged.Finish(caller);
    }
    RETURN_IF_ERROR(transaction.AwaitEarlierCommits());
    transaction.Publish(changes, {});
    return absl::OkStatus();
  }();
  return status.ok() ? status : transaction.Refuse(status);
}

}  // namespace tensorops::server
