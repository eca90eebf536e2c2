#include "server/store/writer.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "server/store/banded_update.h"
#include "server/store/transaction.h"
#include "server/store/write_kind.h"

namespace tensorops::server {
namespace {

class ProgramWrite {
 public:
  ProgramWrite(StoreContext& store, const Attempt& attempt, const RequestEntry* id)
      : store_(store),
        attempt_(attempt),
        request_(attempt.request),
        updated_(UpdatedNamesOf(request_.program)),
        transaction_(store, attempt.names, id, attempt.caller) {}

  absl::StatusOr<Reply> Run() && {
    absl::StatusOr<Reply> reply = RunLocked();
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

  RunOptions Options() const {
    RunOptions options{.context = attempt_.ContextWith(store_.threads),
                       .keep_undo_log = kind_.needs_undo};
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
    if (kind_.logged) {
      const std::vector<UndoRecord>& undo_log =
          transaction_.Stage(*std::move(changes), std::move(outcome.undo_log));
      memory.Release();
      ASSIGN_OR_RETURN(LoggedWrite logged,
                       transaction_.Commit(reply->versions, [&](Record& record) {
                         return AddBytes(outcome.writes, undo_log, record);
                       }));
      if (request_.accepts_unsynced) {
        reply->await_sync = [logged = std::move(logged)] { return logged.Finish({}); };
      } else {
        RETURN_IF_ERROR(logged.Finish(attempt_.caller));
      }
    } else {
      transaction_.Publish(*changes, reply->versions);
    }
    for (const StoredWrite& write : outcome.writes) {
      if (write.is_zero) store_.prefaulter.Add(write.tensor.buffer());
    }
    return reply;
  }

  // A new durable tensor's id is its first version, which no other has had.
  absl::StatusOr<Changes> ChangesOf(absl::Span<const StoredWrite> writes) const {
    Changes changes;
    for (const StoredWrite& write : writes) {
      const Version version = first_version_ + changes.size();
      std::shared_ptr<Storage> storage = transaction_.Find(write.name).storage;
      if (!write.in_place) {
        ASSIGN_OR_RETURN(Reservation bookkeeping,
                         store_.pool.Reserve(Storage::Overhead(write.name)));
        storage = std::make_shared<Storage>(write.tensor, kind_.durable ? version : 0,
                                            std::move(bookkeeping));
      }
      changes.emplace_back(write.name, StoredTensor{std::move(storage), version});
    }
    return changes;
  }

  absl::Status AddBytes(absl::Span<const StoredWrite> writes, absl::Span<const UndoRecord> undo_log,
                        Record& record) const {
    for (size_t i = 0; kind_.durable && i < writes.size(); ++i) {
      const StoredWrite& write = writes[i];
      const Buffer& content = *write.tensor.buffer();
      if (!write.in_place) {
        if (!write.is_zero) RETURN_IF_ERROR(record.AddContent(first_version_ + i, content));
        continue;
      }
      absl::InlinedVector<const Footprint*, 1> changed;
      for (const UndoRecord& undo : undo_log) {
        if (undo.target.get() == &content) changed.push_back(&undo.footprint);
      }
      RETURN_IF_ERROR(
          record.AddChanges(transaction_.Find(write.name).storage->id, content, changed));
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
      RETURN_IF_ERROR(transaction_.CommitUnstaged(applying, reply.versions, [&](Record& record) {
        return record.AddExtents(storage->id, storage->tensor.byte_size(), compute);
      }));
    }
    // The readers of the old version must finish before any band changes.
    LockTable::Locks memory(store_.memory_locks, {}, updated_);
    memory.AcquireRegardless(caller);
    kind_.logged ? store_.catalog.Publish(applying)
                 : transaction_.Publish(applying, reply.versions);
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
  return ProgramWrite(store, attempt, id).Run();
}

absl::Status RunDelete(StoreContext& store, const StoredNames& names, const Versions& if_versions,
                       const RequestEntry* id, const Caller& caller) {
  const Name& name = names.written.front();
  Transaction transaction(store, names, id, caller);
  const absl::Status status = [&] {
    RETURN_IF_ERROR(transaction.Begin(if_versions));
    const StoredTensor& stored = transaction.Find(name);
    if (!stored)
      return absl::NotFoundError(absl::StrCat("there is no stored tensor ", Quoted(name)));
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
